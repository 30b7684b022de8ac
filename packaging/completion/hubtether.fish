# fish completion for hubtether(1)

# Prints the words typed so far that name the command: none, `pin`, `fleet` or `fleet status`.
function __hubtether_command
    set -l words (commandline -opc)
    if test "$words[2]" = fleet; and string match -qv -- '-*' "$words[3]"
        string trim "fleet $words[3]"
    else
        echo "$words[2]"
    end
end

function __hubtether_in
    contains -- (__hubtether_command) $argv
end

# Whether all that is typed so far is one of the arguments.
function __hubtether_after
    set -l words (commandline -opc)
    contains -- "$words[2..]" $argv
end

# Prints the names under a key of the configuration, hubs or sync. It dials nothing and needs no running agent.
function __hubtether_names --argument-names key
    set -l words (commandline -opc)
    set -l config /etc/hubtether/config.yaml
    test "$words[2]" = fleet; and set config fleet.yaml
    for i in (seq 2 (math (count $words) - 1))
        contains -- $words[$i] -c --config; and set config $words[(math $i + 1)]
    end
    sed -nE "/^$key:/"',/^[a-z]/s/^[ -]*\{? *name: *["\']?([[:alnum:]._-]+).*/\1/p' $config 2>/dev/null
end

# A block, so that its variables stay out of a shell that sources this file.
begin
    set -l on complete -c hubtether -n
    set -l each
    complete -c hubtether -f
    complete -c hubtether -l help -d 'Describe this command'
    $on '__hubtether_in ""' -l version -d 'Print the version'

    for each in \
        'run:Run the agent' \
        'check:Validate the configuration and try every hub' \
        'status:Show the state of the running agent' \
        'diff:Show what following a hub would change' \
        'promote:Write a claim on a hub' \
        'pin:Override the election for a time' \
        'unpin:End a pin' \
        'pause:Change nothing on this worker for a time' \
        'resume:End a pause' \
        'holds:List every hold, with its reason and the time left' \
        'approve:Carry out what is held' \
        "disown:Leave held objects in place, no longer the agent's" \
        'approve-prune:Delete the objects whose prune is held now' \
        'rescue:Print the sources that a hub lacks or has older' \
        'manifests:Print the least RBAC for this configuration' \
        'fleet:Enroll, watch, promote and remove workers' \
        'version:Print the version and the commit' \
        'help:Describe a command' \
        'completion:Print the completion script for a shell'
        set -l parts (string split -m 1 : $each)
        $on '__hubtether_after "" help' -a $parts[1] -d $parts[2]
    end

    for each in \
        'enroll:Prepare the clusters for a worker, and write its files' \
        'status:Show a row for every worker' \
        'promote:Move the workers to a hub' \
        'remove:Take away what enroll made for a worker'
        set -l parts (string split -m 1 : $each)
        $on '__hubtether_after fleet "help fleet"' -a $parts[1] -d $parts[2]
    end

    set -l asking status holds unpin resume approve-prune approve disown pause pin
    set -l acting $asking diff promote
    set -l fleet '"fleet '{enroll,status,promote,remove}'"'

    $on "__hubtether_in $acting run check rescue manifests" -s c -l config -rF -d 'Configuration file'
    $on "__hubtether_in $acting $fleet check version" -s o -l output -xa 'table json' -d 'Output format'
    $on "__hubtether_in $acting $fleet rescue" -l kubeconfig -rF -d 'Act with this credential'
    $on "__hubtether_in $acting rescue" -l context -x -d 'Context in the kubeconfig'
    $on "__hubtether_in $asking" -l agent-namespace -x -d "The agent's namespace"
    $on '__hubtether_in diff rescue promote pin "fleet promote"' -a '(__hubtether_names hubs)' -d Hub
    $on '__hubtether_in check manifests' -l offline -d 'Connect to nothing'
    $on '__hubtether_in pin pause' -l for -xa '15m 1h 4h' -d 'How long it lasts'
    $on '__hubtether_in promote' -l all -d 'Every record in the namespace'
    $on '__hubtether_in approve disown' -s n -l namespace -x -d "The objects' namespace"
    $on '__hubtether_in approve disown' -l rule -xa '(__hubtether_names sync)' -d 'Every hold of this rule'
    $on '__hubtether_in approve disown' -l all -d 'Every hold'
    $on '__hubtether_in approve disown' -l dry-run -d 'Only show which holds that is'
    $on '__hubtether_in rescue' -l secrets -d 'Print Secrets too'
    $on '__hubtether_in manifests' -l user -x -d 'Bind this user instead'
    $on '__hubtether_in manifests' -l hub -d 'The role needed on a hub'
    $on '__hubtether_in completion' -a 'bash zsh fish'

    $on "__hubtether_in $fleet" -s c -l config -rF -d 'The fleet file'
    $on "__hubtether_in $fleet" -l context -x -d 'NAME=CONTEXT: the context for a hub or the worker'
    $on '__hubtether_in "fleet enroll"' -l out -xa '(__fish_complete_directories)' -d "Folder for the worker's files"
    $on '__hubtether_in "fleet enroll"' -l token-lifetime -xa '24h 720h 2160h' -d 'How long each token lasts'
    $on '__hubtether_in "fleet promote"' -l workers -x -d 'Move only these workers'
    $on '__hubtether_in "fleet promote"' -s y -l yes -d 'Do not ask'
    $on '__hubtether_in "fleet promote"' -l dry-run -d 'Only show what would change'
    $on '__hubtether_in "fleet promote"' -l force -d 'Even if a worker is silent or could not follow'
    $on '__hubtether_in "fleet promote"' -l timeout -xa '30s 1m 5m' -d 'How long to wait for the workers'
end
