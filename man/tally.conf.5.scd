# NAME

tally.conf - settings of tally daemon

# SYNOPSIS

@CONFIGURATION@

# DESCRIPTION

The service *tally.service* runs *tally-daemon*(1) with this file. The service is installed but not
enabled; start it with *systemctl enable --now tally*.

Each line is _KEY_ = _VALUE_, and a *#* at the start or after a space begins a comment. A value may
stand in quotes. An empty one restores the default, which is given in parentheses below. Options on
the daemon's command line override the file.

SIGHUP, which *systemctl reload tally* sends, rereads the file. One with a mistake changes nothing.

The service may write only to _/var/lib/tally_ and its cache, _/var/cache/tally_.
For another *output*, add *ReadWritePaths=* with
*systemctl edit tally*.

# EXAMPLES

```
cgroup = system.slice/nginx.service
frequency = 99
max-age = 2d
```

# SEE ALSO

*tally*(1), *tally-daemon*(1), *tally-ctl*(1), @DOCS@/machine.md
