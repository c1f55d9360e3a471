/* A few lines of each foreign format, with most of its features. */
#pragma once

#include <glib.h>
#include <stdint.h>

static const char sample_folded[] =
	"main;work (x);vfs_read_[k] 12\r\n[truncated];f 3\n\nmain;g -1\n 4\n";

static const char sample_callgrind[] =
	"# callgrind format\nversion: 1\ncreator: tally\npid: 7\nthread: 2\ncmd: ./a b\n"
	"desc: I1 cache: 1\npositions: instr line\nevent: Dr : reads (bytes, sampled)\n"
	"event: Sum = 2 * Ir + Ir : long\nevents: Ir Dr\nob=(1) /a\nfl=(1) a.c\nfn=(1) main\n"
	"0x10 1 5 1\nfi=(2) a.h\n+2 -1 3\ncob=(1)\ncfi=(1)\ncfn=(2) f'2\n#=0 4\ncalls=1 +9 *\n* * 4\n"
	"jfi=(1)\njfn=(1)\njcnd=1/2 -2 7\n* *\njump=1 +1 *\n* *\nfn=(2)\n0x20 7 4\ntotals: 12 1\n";

static const char sample_perf_script[] =
	"# cmdline : perf record -- a\nmy app 1/2 [003] 10.000001: 250 cpu-clock:u:\n"
	"\tffffffff81000000 k+0x1 ([kernel.kallsyms])\n\t  12 inner(int)+0x2 (inlined)\n"
	"\t  12 outer+0x2 (/a b)\n  a.c:3\n\t  30 main (/a b)\n\n"
	"   cc1 3 11.5: 7 cycles: 7f0000000000 [unknown] (/lib/x.so)\n"
	"a 1 12.0: PERF_RECORD_LOST lost 2\nb 4 sched:x: y=1\n";

static const char sample_perf_lines[] =
	"     my app 7     7f0000001000 f+0x1 (/a) insn: 90\n"
	"        cc1 8 ffffffff81000000 k ABI:2 AX:0x1\ncycles:             4010 g\n";

static const char sample_perf_chains[] =
	"\n\t  12 f\n\t  30 main\n ilen: 0\n\n\t  14 g (/a)\n  a.c:3\n";

static const char sample_igprof[] =
	"P=(HEX ID=a N=(./a) T=0.005000)\nC1 FN0=(F0=(./a)+11 N=(main))+1\n"
	"C2 FN1=(F0+20 N=(_ZN1a1bEv))+0 V0=(MEM_LIVE):(1,10,10);LK=(0x10,10) V1=(MEM_MAX):(1,8,0)\n"
	"C3 FN2=(F1=(libigprof.so)+5 N=(@?0x5))+0 V2=(PERF_TICKS):(2,2,2)\nC2 FN1+0 V3=(X):(1,2,3)\n";

/* The words and the text of a gperftools profile. */
static const uint64_t sample_gperftools_words[] = { 0,	    3,	    0,	    10000,  0, 5,
						    3,	    0x1010, 0x1010, 0x1021, 2, 2,
						    0x9000, 0x3001, 0,	    1,	    0 };
static const char sample_gperftools_maps[] =
	"build=/no/app\n1000-2000 r-xp 00003000 08:01 7 $build\n3000-4000: /no/lib.so\n";

static inline GString *sample_gperftools(void)
{
	return g_string_append(g_string_new_len((const char *)sample_gperftools_words,
						sizeof(sample_gperftools_words)),
			       sample_gperftools_maps);
}
