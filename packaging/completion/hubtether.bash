# bash completion for hubtether(1)
# shellcheck shell=bash

# Prints the hub names of a configuration in block style. It dials nothing and needs no running agent.
_hubtether_hubs() {
  sed -nE '/^hubs:/,/^[a-z]/s/^[ -]*\{? *name: *["'\'']?([[:alnum:]._-]+).*/\1/p' "$1" 2>/dev/null
}

_hubtether() {
  local current=$2 previous=$3 config=/etc/hubtether/config.yaml words i
  for ((i = 2; i < COMP_CWORD - 1; i++)); do
    [[ ${COMP_WORDS[i]} == --config ]] && config=${COMP_WORDS[i + 1]}
  done

  if ((COMP_CWORD == 1)); then
    words="run check status diff promote pin unpin approve-prune manifests --help --version"
  else
    case $previous in
      --config | --kubeconfig)
        compopt -o default 2>/dev/null
        return
        ;;
      --user) return ;;
      --for) words="15m 1h 4h" ;;
      -o | --output) words="table json" ;;
      *)
        case ${COMP_WORDS[1]} in
          check) words="--output --offline" ;;
          status | unpin | approve-prune) words="--output" ;;
          diff) words="--output $(_hubtether_hubs "$config")" ;;
          promote) words="--output --all --kubeconfig $(_hubtether_hubs "$config")" ;;
          pin) words="--output --for $(_hubtether_hubs "$config")" ;;
          manifests) words="--user --hub" ;;
        esac
        words+=" --config --help"
        ;;
    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _hubtether hubtether
