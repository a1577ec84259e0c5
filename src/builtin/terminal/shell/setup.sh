# shellcheck shell=sh disable=SC2016,SC2034
# The setup script. It is typed into a new shell, and again whenever the shell must prove that it still reads
# commands. It must work in bash, zsh, dash and ash. Each line stands alone, contains __cl_, and is short
# enough for any terminal.
#
# TOKEN stands for the markers' token. DEPTH tells a nested shell's names from those of the shell around it, so
# that a command for a nested shell that has just exited does not run in the other.
case $- in *[eu]*) __cl_y=1;; esac; set +euxv; case $- in *a*) set +a; __cl_a=-a;; esac; __cl_d=other __cl_x=command __cl_w='' __cl_o='' __cl_z='' __cl_c='' __cl_v='' __cl_q=: HISTFILE='' HISTCONTROL=ignorespace; unset TMOUT MAILCHECK __cl_f

# Chooses for each shell: __cl_x, which runs a builtin although a function has its name; __cl_l, which runs text in
# the shell's own context and survives a syntax error in it; and the brackets for invisible text in the prompt.
# bash sources the text, since it then prints neither `exit` nor job numbers. Apple's bash 3.2 goes on with a script
# after Ctrl-C unless it is in a loop.
__cl_l='command eval "$__cl_c"'
[ -z "${ZSH_VERSION-}" ] || { __cl_d=zsh __cl_x=builtin __cl_l='builtin eval "$__cl_c"' __cl_o='%{' __cl_z='%}'; setopt prompt_subst interactive_comments hist_ignore_space rm_star_silent no_bang_hist no_prompt_sp no_prompt_cr no_check_jobs no_correct no_correct_all; }
[ -z "${BASH_VERSION-}${BB_ASH_VERSION-}" ] || __cl_o='\[' __cl_z='\]'
[ -z "${BASH_VERSION-}" ] || eval 'set +H; __cl_x=builtin; builtin . /dev/fd/19 19<<<__cl_d=bash' 2>/dev/null
case $__cl_d in bash) __cl_l='builtin . /dev/fd/19 19<<<"$__cl_c"';; esac; case $__cl_d${BASH_VERSION-} in bash3.*) __cl_l="for _ in 1;do $__cl_l;done";; esac

# bash's DEBUG, ERR and RETURN traps would fire for the framing too, and a sourced text cannot remove the first. So
# __cl_q moves them to __cl_t between commands. With its output closed, `trap -p` fails only if one is set.
case $__cl_d in bash) __cl_q='builtin trap -p DEBUG ERR RETURN >&-||\eval "$__cl_Q"' __cl_Q='__cl_t=$({ builtin trap -p DEBUG ERR >&3;} 3>&1 >/dev/null);builtin trap - DEBUG ERR RETURN';; esac; eval "$__cl_q" 2>/dev/null

# The text that runs a command. `set -e` must not outlive its command, or any later failure would end the shell.
# Neither must `exec >log`, which would capture the prompt and the typed lines: the last redirections change nothing,
# but the shell restores all three streams after them.
__cl_rDEPTH="{ $__cl_l;"'{ __cl_k "$?";\set +euxv;'"$__cl_q"';} >/dev/null 2>&1;"$__cl_x" test -t 1 -a -t 2||__cl_w=1;} >&0 2>&0 <&1'; case $__cl_d in bash) __cl_rDEPTH=$__cl_rDEPTH';__cl_e';; esac

# Prints a marker.
__cl_m() { "$__cl_x" printf '\033]7770;TOKEN;%s;%s;%s\007' "$__cl_n" "$1" "${2-}" >|/dev/tty; }

# Suspends `set -a` until the next command, because it would export the __cl_ variables and the command's text.
__cl_u() { case $- in *a*) \set +a; __cl_a=-a;; esac; }

# Keeps $1 as the command's status, and notes whether the command ended in strict mode.
__cl_k() { __cl_u; __cl_s=$1 __cl_f=0; case $- in *[eu]*) __cl_y=1;; esac; }

# Abandons the command, if one runs. A shell goes on with a script if a program catches Ctrl-C, and `stop.rs` has the
# ways in which this function is called instead.
__cl_i() { case ${__cl_f-} in 1) __cl_f=0; \trap - INT; "$__cl_x" kill -INT $$;; esac; }; \trap '{ __cl_i;} 2>/dev/null' URG

# Adds $1 to the name of the directory in which the next command runs.
__cl_gDEPTH() { __cl_u; __cl_v=$__cl_v$1; }

# Enters that directory, and keeps in __cl_h the one to return to. If it cannot, no command is run.
__cl_p() { __cl_v=$("$__cl_x" printf %b. "$__cl_v"); __cl_v=${__cl_v%.}; case $__cl_v in \~|\~/*) __cl_v=$HOME${__cl_v#?};; /*) ;; *) __cl_v=./$__cl_v;; esac; __cl_h=$PWD __cl_H=${OLDPWD-}; "$__cl_x" cd "$__cl_v" >/dev/null || { __cl_c='! :'; __cl_m D; }; __cl_v=''; }

# Reads a long command, which follows in lines. A full terminal holds back the echo of those lines, and a marker would
# overtake that echo, so the function asks for one more line.
__cl_L() { __cl_m R; while IFS='' "$__cl_x" read -r __cl_l; do case $__cl_l in \#) __cl_m R; "$__cl_x" read -r __cl_l && return; break;; esac; __cl_c=$__cl_c${__cl_l#?}; done; __cl_c=''; }

# Prepares a command that needs more than its text. In $1, `l` says that the text is long, and `m` that it runs without
# job control. bash copies a function for each call, so what is rare is kept out of __cl_b and __cl_e.
__cl_B() { case $1 in *l*) __cl_L </dev/tty;; esac; case $__cl_c in *\\*) __cl_c=$("$__cl_x" printf %b. "$__cl_c"); __cl_c=${__cl_c%.};; esac; case ${__cl_t-} in ?*) __cl_c='{ builtin eval "$__cl_t";unset __cl_t;(exit "$__cl_s")&&:;} >/dev/null 2>&1;'$__cl_c;; esac; case $1 in *m*) __cl_j=1; \trap '{ __cl_i;} 2>/dev/null' INT; \set +m;; esac; }

# Begins command number $1, whose text is $2 and whose flags are $3, with the previous command's status as `$?`.
# `jobs` keeps bash from announcing, amid the output, a background job that ended earlier.
__cl_bDEPTH() { __cl_u; __cl_n=$1 __cl_c=$2; case $3${__cl_t-}/$2 in *\\*|_[!/]*|m*) __cl_B "$3";; esac; case $__cl_d in bash) builtin jobs >/dev/null;; esac; __cl_f=1; __cl_m B; case $__cl_v in ?*) __cl_p;; esac; case ${__cl_a-} in ?*) \unset __cl_a; \set -a;; esac; return "$__cl_s"; }

# Undoes what was to last for one command only. If the command redirected the shell's output, a filter such as `tee` has
# only now seen the end of its input, and gets a moment to pass on the rest.
__cl_E() { case $__cl_w in 1) command -p sleep 0.1;; esac; case ${__cl_y-} in 1) "$__cl_x" set +o pipefail;; esac; case ${__cl_j-} in 1) \trap - INT; \set -m;; esac; case ${__cl_h-} in ?*) "$__cl_x" cd "$__cl_h"; OLDPWD=$__cl_H;; esac; __cl_w='' __cl_y='' __cl_j='' __cl_h=''; }

# Ends a command, and restores the prompt in case the command changed it. `jobs` has the same purpose as in __cl_b.
__cl_e() { case $__cl_w${__cl_y-}${__cl_j-}${__cl_h-} in ?*) __cl_E >/dev/null 2>&1;; esac; case $__cl_d in zsh) ;; *) "$__cl_x" jobs >/dev/null;; esac; __cl_c='' PS1=$__cl_P; \unset PROMPT_COMMAND precmd_functions RPS1; __cl_m "${1-E}" "${2-$__cl_s};${PWD-}"; return "$__cl_s"; }

# The prompt prints markers too, which report the end of a command whose line was cut short, as by Ctrl-C.
unset PS1; __cl_s=0 __cl_P=$("$__cl_x" printf '%s\033]7770;TOKEN;${__cl_n-};P;$?;$((__cl_f=0))\007%s$ %s\033]7770;TOKEN;${__cl_n-};Q;\007%s' "$__cl_o" "$__cl_z" "$__cl_o" "$__cl_z")
