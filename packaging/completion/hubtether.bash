# bash completion for hubtether(1)
# shellcheck shell=bash

# Prints the hub names of a configuration in block style. It dials nothing and needs no running agent.
_hubtether_hubs() {
  sed -nE '/^hubs:/,/^[a-z]/s/^[ -]*\{? *name: *["'\'']?([[:alnum:]._-]+).*/\1/p' "$1" 2>/dev/null
}

_hubtether() {
  local current=$2 previous=$3 config=/etc/hubtether/config.yaml words i
  local acting="--output --kubeconfig --context"
  for ((i = 2; i < COMP_CWORD - 1; i++)); do
    [[ ${COMP_WORDS[i]} =~ ^(-c|--config)$ ]] && config=${COMP_WORDS[i + 1]}
  done

  if ((COMP_CWORD == 1)); then
    words="run check status diff promote pin unpin approve-prune manifests --help --version"
  else
    case $previous in
      -c | --config | --kubeconfig)
        compopt -o default 2>/dev/null
        return
        ;;
      --user | --context) return ;;
      --for) words="15m 1h 4h" ;;
      -o | --output) words="table json" ;;
      *)
        case ${COMP_WORDS[1]} in
          check) words="--output --offline" ;;
          status) words="--output" ;;
          unpin | approve-prune) words=$acting ;;
          diff) words="$acting $(_hubtether_hubs "$config")" ;;
          promote) words="$acting --all $(_hubtether_hubs "$config")" ;;
          pin) words="$acting --for $(_hubtether_hubs "$config")" ;;
          manifests) words="--user --hub --offline" ;;
        esac
        words+=" --config --help"
        ;;
    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _hubtether hubtether
