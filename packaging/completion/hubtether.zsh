#compdef hubtether

# Offers the names under a key of the configuration, given last. It dials nothing and needs no running agent.
_hubtether_names() {
  local config=${(Q)opt_args[--config]:-/etc/hubtether/config.yaml} key=$@[-1]
  local -a names=(${(f)"$(sed -nE "/^${key}:/"',/^[a-z]/s/^[ -]*\{? *name: *["'\'']?([[:alnum:]._-]+).*/\1/p' $config 2>/dev/null)"})
  _describe name names
}

_hubtether() {
  local -a commands=(
    'run:run the agent'
    'check:validate the configuration and try every hub'
    'status:show the state of the running agent'
    'diff:show what following a hub would change'
    'promote:write a claim on a hub'
    'pin:override the election for a time'
    'unpin:end a pin'
    'pause:change nothing on this worker for a time'
    'resume:end a pause'
    'holds:list every hold, with its reason and the time left'
    'approve:carry out what is held'
    "disown:leave held objects in place, no longer the agent's"
    'approve-prune:delete the objects whose prune is held now'
    'rescue:print the sources that a hub lacks or has older'
    'manifests:print the least RBAC for this configuration'
  )
  local -a common=('--config[configuration file]:file:_files' '--help[describe this command]')
  local output=('(-o --output)'{-o,--output}'[output format]:format:(table json)')
  local credential=('--kubeconfig[act with this credential]:file:_files' '--context[context in it]:context:')
  local acting=($output $credential)
  local asking=($acting "--agent-namespace[the agent's namespace]:namespace:")
  local choosing=(
    '(-n --namespace)'{-n,--namespace}"[the objects' namespace]:namespace:"
    '--rule[every hold of this rule]:rule:_hubtether_names sync' '--all[every hold]'
    '--dry-run[only show which holds that is]' '*:KIND/NAME:'
  )
  local offline='--offline[connect to nothing]' hub='1:hub:_hubtether_names hubs' context state state_descr line
  local -A opt_args

  _arguments '(- *)--help[describe the commands]' '(- *)--version[print the version]' \
    '1:command:{_describe command commands}' '*::argument:->arguments' && return

  [[ $state == arguments ]] || return
  case $words[1] in
    run) _arguments $common ;;
    check) _arguments $common $output $offline ;;
    status | holds | unpin | resume | approve-prune) _arguments $common $asking ;;
    approve | disown) _arguments $common $asking $choosing ;;
    pause) _arguments $common $asking '--for[how long the pause lasts]:duration:(15m 1h 4h)' ;;
    rescue) _arguments $common $credential $hub '--secrets[print Secrets too]' ;;
    diff) _arguments $common $acting $hub ;;
    promote) _arguments $common $acting $hub '--all[every record in the namespace]' ;;
    pin) _arguments $common $asking $hub '--for[how long the pin lasts]:duration:(15m 1h 4h)' ;;
    manifests) _arguments $common $offline '--user[bind this user instead]:user:' '--hub[the role needed on a hub]' ;;
  esac
}

_hubtether "$@"
