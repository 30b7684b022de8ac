# fish completion for hubtether(1)

complete -c hubtether -f
