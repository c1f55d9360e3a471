# EXIT STATUS

*0*
	The store has every file.

*2*
	It lacks some. No file is changed, and ClickHouse counts none twice, so the command can be
	repeated.

# ENVIRONMENT

*TALLY\_CREDENTIALS*
	_USER_:_PASSWORD_ or a bearer token, unless the URL names a *credentials-file*.

*http\_proxy*, *https\_proxy*, *no\_proxy*
	As for *curl*(1).

# URL PARAMETERS

*credentials-file*=_FILE_
	Holds the credentials, in one line.

*ca-file*=_FILE_
	The certificate of a private authority. TLS is always verified.

*timeout*=_TIME_
	How long a whole reply may take (30s; for reading, 10m).

*cluster*=_NAME_
	The ClickHouse cluster to create the tables for. One with replicas is refused.

*tenant*=_ID_
	Pyroscope's tenant.

*max-age*=_TIME_
	The age of the oldest profile that Pyroscope takes (1h).

# SEE ALSO

*tally-daemon*(1), *tally-report*(1), *tally-diff*(1), @DOCS@/fleet.md
