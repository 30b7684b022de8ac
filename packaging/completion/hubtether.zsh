#compdef hubtether

# Offers the hub names of a configuration in block style. It dials nothing and needs no running agent.
_hubtether_hubs() {
  local config=${(Q)opt_args[--config]:-/etc/hubtether/config.yaml}
  local -a hubs=(${(f)"$(sed -nE '/^hubs:/,/^[a-z]/s/^[ -]*\{? *name: *["'\'']?([[:alnum:]._-]+).*/\1/p' $config 2>/dev/null)"})
  _describe hub hubs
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
    'approve-prune:delete the objects that are held now'
    'manifests:print the least RBAC for this configuration'
  )
  local -a common=('--config[configuration file]:file:_files' '--help[describe this command]')
  local output=('(-o --output)'{-o,--output}'[output format]:format:(table json)')
  local acting=($output '--kubeconfig[act with this credential]:file:_files' '--context[context in it]:context:')
  local offline='--offline[connect to nothing]' hub='1:hub:_hubtether_hubs' context state state_descr line
  local -A opt_args

  _arguments '(- *)--help[describe the commands]' '(- *)--version[print the version]' \
    '1:command:{_describe command commands}' '*::argument:->arguments' && return

  [[ $state == arguments ]] || return
  case $words[1] in
    run) _arguments $common ;;
    check) _arguments $common $output $offline ;;
    status) _arguments $common $output ;;
    unpin | approve-prune) _arguments $common $acting ;;
    diff) _arguments $common $acting $hub ;;
    promote) _arguments $common $acting $hub '--all[every record in the namespace]' ;;
    pin) _arguments $common $acting $hub '--for[how long the pin lasts]:duration:(15m 1h 4h)' ;;
    manifests) _arguments $common $offline '--user[bind this user instead]:user:' '--hub[the role needed on a hub]' ;;
  esac
}

_hubtether "$@"
