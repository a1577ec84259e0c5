# shellcheck shell=sh disable=SC2016
# The setup script. It is typed into a new shell, and again whenever the shell must prove that it still reads
# commands. It must work in bash, zsh, dash and ash. Each line stands alone, contains __cl_, and is short
# enough for any terminal.
set +euxv; case $- in *a*) set +a; __cl_a=-a;; esac; __cl_d=command __cl_w='' __cl_o='' __cl_z='' __cl_c='' HISTFILE='' HISTCONTROL=ignorespace; unset TMOUT MAILCHECK

# Chooses the form of `eval` that the shell needs, and the brackets for invisible text in its prompt.
[ -z "${ZSH_VERSION-}" ] || { __cl_d=eval __cl_o='%{' __cl_z='%}'; setopt prompt_subst interactive_comments hist_ignore_space rm_star_silent no_bang_hist no_prompt_sp no_prompt_cr no_check_jobs no_correct no_correct_all; }
[ -z "${BASH_VERSION-}${BB_ASH_VERSION-}" ] || __cl_o='\[' __cl_z='\]'
[ -z "${BASH_VERSION-}" ] || eval 'set +H; . /dev/fd/19 19<<<__cl_d=source' 2>/dev/null
case $__cl_d${BASH_VERSION-} in source3.*) __cl_d=source3;; esac

# Prints a marker.
__cl_m() { \printf '\033]7770;TOKEN;%s;%s;%s\007' "$__cl_n" "$1" "${2-}" >|/dev/tty; }

# Suspends `set -a` until the next command, because it would export the __cl_ variables and the command's text.
__cl_u() { case $- in *a*) set +a; __cl_a=-a;; esac; }

# Keeps $1 as the command's status.
__cl_k() { __cl_u; __cl_s=$1; }

# Begins command number $1, with the previous command's status as `$?`. The command's text is $2, or else
# follows in lines. A full terminal holds back the echo of those lines, and a marker would overtake that echo,
# so the function asks for one more line.
# `jobs` keeps bash from announcing, amid the output, a background job that ended earlier.
__cl_b() { __cl_u; __cl_n=$1 __cl_c=${2-}; if [ "$#" = 1 ]; then __cl_m R; while IFS='' read -r __cl_l && [ "$__cl_l" != '#' ]; do __cl_c=$__cl_c${__cl_l#?}; done </dev/tty; { [ "$__cl_l" = '#' ] && __cl_m R && read -r __cl_l </dev/tty; } || __cl_c=''; fi; case $__cl_c in *\\*) __cl_c=$(\printf %b. "$__cl_c"); __cl_c=${__cl_c%.};; esac; [ "${__cl_d%3}" != source ] || \jobs >/dev/null; set "${__cl_a-+a}"; unset __cl_a; __cl_m B; return "$__cl_s"; }

# Ends a command, and restores the prompt in case the command changed it. If the command redirected the shell's
# output, a filter such as `tee` has only now seen the end of its input, and gets a moment to pass on the rest.
# `jobs` has the same purpose as in __cl_b.
__cl_e() { [ -z "$__cl_w" ] || command -p sleep 0.1; [ "$__cl_d" = eval ] || \jobs >/dev/null; __cl_w='' __cl_c='' PS1=$__cl_p; unset PROMPT_COMMAND precmd_functions RPS1; __cl_m "${1-E}" "${2-$__cl_s};${PWD-}"; return "$__cl_s"; }

# The prompt prints markers too, which report the end of a command whose line was cut short, as by Ctrl-C.
unset PS1; __cl_s=0 __cl_p=$(\printf '%s\033]7770;TOKEN;${__cl_n-};P;$?\007%s$ %s\033]7770;TOKEN;${__cl_n-};Q;\007%s' "$__cl_o" "$__cl_z" "$__cl_o" "$__cl_z")
