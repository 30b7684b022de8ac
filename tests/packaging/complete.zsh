# Prints what zsh offers for a line. Completion runs only in a line editor, so this types into a second shell.
# Usage: zsh complete.zsh FUNCTION_DIR LINE
# It keeps what compinit has found in FUNCTION_DIR.dump, which makes the next run faster.
zmodload zsh/zpty
offers=$(mktemp)

zpty editor zsh -f -i
zpty -w editor "fpath=($1 \$fpath); autoload compinit; compinit -u -C -d $1.dump"
zpty -w editor "offers=$offers"
zpty -w editor 'compadd() { builtin compadd -O found "$@"; print -l -- $found >>$offers; builtin compadd "$@" }'
zpty -w editor "offer() { zle complete-word; exit }; zle -N offer; bindkey '^I' offer"
zpty -w -n editor "$2"$'\t'
zpty -r editor >/dev/null

cat $offers
rm $offers
