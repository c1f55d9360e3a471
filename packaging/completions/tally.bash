# Completion of tally for bash, on top of bash-completion. make install fills in the table.
# shellcheck shell=bash disable=SC2154

# Sets the caller's options, keywords and operand for a command.
_tally_look_up() {
	case $1 in
	# @TABLE@
	esac
}

_tally_add_words() {
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "${@:2}" -W "$1" -- "$cur")
}

# For a value that is a list with commas, completes the last item.
_tally_add_item() {
	local last=${cur##*,}
	local head=${cur%"$last"}
	cur=$last _tally_add_words "$1" -P "$head"
}

_tally_offer() {
	local tally=${words[0]/#\~/$HOME}
	case $1 in
	words\ *) _tally_add_words "${1#words }" ;;
	file) _filedir ;;
	folder) _filedir -d ;;
	program)
		compopt -o filenames
		_tally_add_words '' -c
		;;
	pid) _tally_add_item "$(cd /proc && echo [0-9]*)" ;;
	event) _tally_add_item "$("$tally" events 2>/dev/null | awk '@EVENTS@')" ;;
	metric)
		local word profile=profile.tally
		for word in "${operands[@]}"; do
			[[ -f $word ]] && profile=$word
		done
		# These names come from a file, so they must stay clear of compgen, which expands its list.
		while read -r word; do
			[[ $word == "$cur"* ]] && COMPREPLY+=("$word")
		done < <("$tally" info -- "$profile" 2>/dev/null | awk '@METRICS@')
		;;
	esac
}

_tally() {
	# shellcheck disable=SC2034
	local cur prev words cword split
	_init_completion -s -n : || return
	local -A options=()
	local keywords='' operand=text operands=() options_ended='' at word
	if ((cword == 1)); then
		_tally_look_up ''
		_tally_add_words "$keywords help --help --version"
		return
	fi
	_tally_look_up "${words[1]}"

	for ((at = 2; at <= cword; at++)); do
		word=${words[at]}
		if [[ ! $options_ended && $word == -* ]]; then
			[[ $word == -- ]] && ((at < cword)) && options_ended=yes
			[[ ${options[$word]-flag} == flag ]] || ((++at))
		elif [[ $operand == command_line ]]; then
			# _command_offset counts in bash's own words, which are also split at = and :.
			COMP_WORDS=("${words[@]}") COMP_CWORD=$cword
			_command_offset "$at"
			return
		elif ((at < cword)); then
			[[ " $keywords " == *" $word "* ]] && keywords=
			operands+=("${word//\\/}")
		fi
	done

	if [[ ! $options_ended && $prev == -* && ${options[$prev]-flag} != flag ]]; then
		_tally_offer "${options[$prev]}"
	elif [[ ! $options_ended && $cur == -* ]]; then
		_tally_add_words "${!options[*]}"
	else
		_tally_add_words "$keywords"
		((${#COMPREPLY[@]})) || _tally_offer "$operand"
	fi
}

complete -F _tally tally
