# STEPS

Counts reach the file while the command runs, in steps of 250 ms to a second, or longer ones in a
long run of a large program. A report can read the file at any time. Its *--since* and *--until*
are exact to a step, whose length it states, and a recorder that is killed loses the last step.

# ENVIRONMENT

*TALLY\_SEED*
	The seed under *--reproducible*, where other users cannot read it. The command does not see it.
	Without a secret seed, anybody can predict the random numbers of such a run.

# SEE ALSO

*tally-report*(1), *tally-compare*(1), _count.md_, _simulation.md_ and _sharing.md_ in @DOCS@
