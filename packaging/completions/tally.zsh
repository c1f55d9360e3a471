#compdef tally
# Completion of tally for zsh. make install fills in the table.

# Sets the caller's specifications, keywords and operand for a command.
_tally_look_up() {
	case $1 in
	# @TABLE@
	esac
}

_tally_offer() {
	local -a names expl
	case $1 in
	words)
		names=("${@:2}")
		_describe value names
		;;
	file) _files ;;
	folder) _files -/ ;;
	program) _command_names -e ;;
	command_line) _normal ;;
	pid) _sequence _pids ;;
	event)
		names=(${(f)"$($tally events 2>/dev/null | awk '@EVENTS@')"})
		compset -P '*,'
		_wanted events expl event compadd -a names
		;;
	metric)
		local word profile=profile.tally
		for word in ${(Q)line}; do
			[[ -f $word ]] && profile=$word
		done
		names=(${(f)"$($tally info -- $profile 2>/dev/null | awk '@METRICS@')"})
		_wanted metrics expl metric compadd -a names
		;;
	*) return 1 ;;
	esac
}

_tally_operand() {
	local -a names=(${keywords%%:*}) earlier=(${line[1,-2]})
	if (($#keywords)) && [[ -z ${earlier:*names} ]]; then
		_describe name keywords && return
	fi
	_tally_offer $operand
}

_tally() {
	local tally=${${(Q)words[1]}/#\~/$HOME} operand=text curcontext=$curcontext
	local -a keywords specifications line
	local -A opt_args
	if ((CURRENT == 2)); then
		_tally_look_up ''
		keywords+=('help:Describe a command')
		[[ $PREFIX == -* ]] && keywords=('--help:List the commands' '--version:Print the version')
		_describe command keywords
		return
	fi
	shift words
	((CURRENT--))
	_tally_look_up $words[1]
	curcontext=${curcontext%:*:*}:tally-$words[1]:
	if [[ $operand == command_line ]]; then
		_arguments -S -A '-*' : $specifications '*::: : _tally_offer command_line'
	else
		_arguments -S : $specifications '*: : _tally_operand'
	fi
}

_tally "$@"
