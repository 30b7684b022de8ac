#compdef hubtether

# Offers the names under a key of the configuration, given last. It dials nothing and needs no running agent.
_hubtether_names() {
  local config=${(Q)${opt_args[--config]:-${opt_args[-c]:-$default_config}}} key=$@[-1]
  local -a names=(${(f)"$(sed -nE "/^${key}:/"',/^[a-z]/s/^[ -]*\{? *name: *["'\'']?([[:alnum:]._-]+).*/\1/p' $config 2>/dev/null)"})
  _describe name names
}

_hubtether_fleet() {
  local default_config=fleet.yaml context state state_descr line
  local -a common=(
    $help $output '(-c --config)'{-c,--config}'[the fleet file]:file:_files'
    "--kubeconfig[an administrator's kubeconfig]:file:_files"
    '*--context[the context for a hub or the worker]:NAME=CONTEXT:'
  )

  _arguments $help '1:command:{_describe command fleet_commands}' '*::argument:->arguments' && return

  [[ $state == arguments ]] || return
  case $words[1] in
    enroll)
      _arguments $common '1:worker:' "--out[folder for the worker's files]:folder:_files -/" \
        '--token-lifetime[how long each token lasts]:duration:(24h 720h 2160h)'
      ;;
    status) _arguments $common ;;
    promote)
      _arguments $common $hub '--workers[move only these workers]:workers:' '(-y --yes)'{-y,--yes}'[do not ask]' \
        '--dry-run[only show what would change]' '--force[even if a worker is silent or could not follow]' \
        '--timeout[how long to wait for the workers]:duration:(30s 1m 5m)'
      ;;
    remove) _arguments $common '1:worker:' ;;
  esac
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
    'fleet:enroll, watch, promote and remove workers'
    'version:print the version and the commit'
    'help:describe a command'
    'completion:print the completion script for a shell'
  )
  local -a fleet_commands=(
    'enroll:prepare the clusters for a worker, and write its files'
    'status:show a row for every worker'
    'promote:move the workers to a hub'
    'remove:take away what enroll made for a worker'
  )
  local default_config=/etc/hubtether/config.yaml help='--help[describe this command]'
  local -a common=('(-c --config)'{-c,--config}'[configuration file]:file:_files' $help)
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
    fleet) _hubtether_fleet ;;
    version) _arguments $help $output ;;
    completion) _arguments $help '1:shell:(bash zsh fish)' ;;
    help)
      _arguments $help '1:command:{_describe command commands}' \
        '2:command:{[[ $words[2] == fleet ]] && _describe command fleet_commands}'
      ;;
  esac
}

_hubtether "$@"
