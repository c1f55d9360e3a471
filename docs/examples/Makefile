# Builds the manual's examples, in a clone or in an installed manual. Copy this folder to build
# them elsewhere, with tally.h beside them unless it is installed.
CFLAGS = -O2 -g -pthread -I../../include

all: unique fixed server ids.txt

fixed.c: unique.c
	sed 's/sum += /sum = sum * 31 + /' $< >$@

ids.txt:
	seq 50000 >$@
