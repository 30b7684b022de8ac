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
    'approve-prune:release the deletions that are held now'
    'manifests:print the least RBAC for this configuration'
  )
  local -a common=('--config[configuration file]:file:_files' '--help[describe this command]')
  local output=('(-o --output)'{-o,--output}'[output format]:format:(table json)')
  local hub='1:hub:_hubtether_hubs' context state state_descr line
  local -A opt_args

  _arguments '(- *)--help[describe the commands]' '(- *)--version[print the version]' \
    '1:command:{_describe command commands}' '*::argument:->arguments' && return

  [[ $state == arguments ]] || return
  case $words[1] in
    run) _arguments $common ;;
    check) _arguments $common $output '--offline[dial nothing]' ;;
    status | unpin | approve-prune) _arguments $common $output ;;
    diff) _arguments $common $output $hub ;;
    promote)
      _arguments $common $output $hub '--all[every record in the namespace]' \
        '--kubeconfig[credential of an administrator of that hub]:file:_files'
      ;;
    pin) _arguments $common $output $hub '--for[how long the pin lasts]:duration:(15m 1h 4h)' ;;
    manifests) _arguments $common '--user[bind this user instead]:user:' '--hub[print the role needed on a hub]' ;;
  esac
}

_hubtether "$@"
