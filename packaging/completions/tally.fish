# Completion of tally for fish. make install fills in the table.

# Prints the words after tally's own options, and fails unless a command line has begun there.
function __tally_recorded_words
    set -l words (commandline -opc)
    contains -- "$words[2]" $__tally_recorders; or return
    set -l valued __tally_valued_$words[2]
    set -e words[1..2]
    while set -q words[1]
        if test "$words[1]" = --
            set -e words[1]
        else if string match -q -- '-*' $words[1]
            if contains -- $words[1] $$valued
                set -e words[1]
                set -q words[1]; or return 1
            end
            set -e words[1]
            continue
        end
        string escape -- $words
        return 0
    end
    not string match -q -- '-*' (commandline -ct)
end

function __tally_wants_command
    set -l words (commandline -opc)
    contains -- "$words[2..]" '' help
end

function __tally_in --argument-names command
    set -l words (commandline -opc)
    test "$words[2]" = $command; and not __tally_recorded_words >/dev/null
end

function __tally_events
    __tally_ask events | awk '@EVENTS@'
end

function __tally_ask
    set -l tally (string replace -r '^~' $HOME -- (commandline -opc)[1])
    type -q $tally; and $tally $argv 2>/dev/null
end

function __tally_offer --argument-names kind
    switch $kind
        case folder
            __fish_complete_directories (string replace -r '^--[^=]*=' '' -- (commandline -ct)) ''
        case program
            __fish_complete_command
        case command_line
            complete -C (string join ' ' -- (__tally_recorded_words) (commandline -ct))
        case pid
            __fish_complete_list , __fish_complete_pids
        case event
            __fish_complete_list , __tally_events
        case metric
            set -l profile profile.tally
            for word in (commandline -opc)[3..]
                test -f $word; and set profile $word
            end
            __tally_ask info -- $profile | awk '@METRICS@'
    end
end

set -g __tally_recorders
complete -c tally -f
complete -c tally -n __tally_wants_command -a help -d 'Describe a command'
complete -c tally -n __tally_wants_command -l help -d 'List the commands'
complete -c tally -n __tally_wants_command -l version -d 'Print the version'
complete -c tally -n '__tally_recorded_words >/dev/null' -a '(__tally_offer command_line)'
# @TABLE@
