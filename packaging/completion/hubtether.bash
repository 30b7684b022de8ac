# bash completion for hubtether(1)
# shellcheck shell=bash

# Prints the names under the key $1, hubs or sync, of the configuration $2. It dials nothing and needs no running agent.
_hubtether_names() {
  sed -nE "/^$1:/"',/^[a-z]/s/^[ -]*\{? *name: *["'\'']?([[:alnum:]._-]+).*/\1/p' "$2" 2>/dev/null
}

_hubtether() {
  local current=$2 previous=$3 command=${COMP_WORDS[1]} config=/etc/hubtether/config.yaml words i
  local commands="run check status diff promote pin unpin pause resume holds approve disown approve-prune rescue"
  commands+=" manifests fleet version help completion"
  local fleet_commands="enroll status promote remove"
  local acting="--output --kubeconfig --context"
  local asking="$acting --agent-namespace"
  if [[ $command == fleet ]] && ((COMP_CWORD > 2)); then
    command+=" ${COMP_WORDS[2]}" config=fleet.yaml
  fi
  for ((i = 2; i < COMP_CWORD - 1; i++)); do
    [[ ${COMP_WORDS[i]} =~ ^(-c|--config)$ ]] && config=${COMP_WORDS[i + 1]}
  done

  if ((COMP_CWORD == 1)); then
    words="$commands --help --version"
  else
    case $previous in
      -c | --config | --kubeconfig)
        compopt -o default 2>/dev/null
        return
        ;;
      --out)
        compopt -o dirnames 2>/dev/null
        return
        ;;
      --user | --context | --agent-namespace | -n | --namespace | --workers) return ;;
      --rule) words=$(_hubtether_names sync "$config") ;;
      --for) words="15m 1h 4h" ;;
      --timeout) words="30s 1m 5m" ;;
      --token-lifetime) words="24h 720h 2160h" ;;
      -o | --output) words="table json" ;;
      *)
        case $command in
          check) words="--output --offline" ;;
          status | holds | unpin | resume | approve-prune) words=$asking ;;
          approve | disown) words="$asking --namespace --rule --all --dry-run" ;;
          pause) words="$asking --for" ;;
          diff) words="$acting $(_hubtether_names hubs "$config")" ;;
          rescue) words="--kubeconfig --context --secrets $(_hubtether_names hubs "$config")" ;;
          promote) words="$acting --all $(_hubtether_names hubs "$config")" ;;
          pin) words="$asking --for $(_hubtether_names hubs "$config")" ;;
          manifests) words="--user --hub --offline" ;;
          fleet) words=$fleet_commands ;;
          "fleet enroll") words="$acting --out --token-lifetime" ;;
          "fleet status" | "fleet remove") words=$acting ;;
          "fleet promote")
            words="$acting --workers --yes --dry-run --force --timeout $(_hubtether_names hubs "$config")"
            ;;
          version) words=--output ;;
          completion) words="bash zsh fish" ;;
          help)
            [[ $previous == help ]] && words=$commands
            [[ $previous == fleet ]] && words=$fleet_commands
            ;;
        esac
        [[ $command =~ ^(fleet|version|completion|help)$ ]] || words+=" --config"
        words+=" --help"
        ;;
    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _hubtether hubtether
