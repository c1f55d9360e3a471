"""Writes seeded random x86-64 routines for tests/programs/count_sequences.c.

The result is position-independent: a page of data, then the code. No address stays in a register
or in the data, so what it computes is the same wherever it lies.
"""
import random
from pathlib import Path

BND = ".byte 0xf2;"  # a prefix whose name newer assemblers do not accept
CPU_FLAGS = set(Path("/proc/cpuinfo").read_text().partition("flags")[2].split("\n")[0].split())
HAS_AVX512 = {"avx512f", "avx512bw", "avx512vl", "avx512dq"} <= CPU_FLAGS
HAS_AVX2 = {"avx2", "bmi2", "fma"} <= CPU_FLAGS

# By width. r15 points to the memory.
REGISTERS = [(f"%r{x}x", f"%e{x}x", f"%{x}x", f"%{x}l") for x in "abcd"] + \
    [(f"%r{x}", f"%e{x}", f"%{x}", f"%{x}l") for x in ("si", "di", "bp")] + \
    [(f"%r{n}", f"%r{n}d", f"%r{n}w", f"%r{n}b") for n in range(8, 15)]
CONDITIONS = "o no b ae e ne be a s ns p np l ge le g".split()
SAVED = "%rbx %rbp %r12 %r13 %r14 %r15".split()
# Offsets in the page of data.
FLAGS, MASKS, VECTORS, MEMORY, SLOT = 128, 192, 256, 2304, 4088


def state_transfers():
    """The instruction, register and offset of each part of the state but the flags."""
    transfers = [("mov", names[0], 8 * i) for i, names in enumerate(REGISTERS)]
    move, kind, count = ("vmovdqu64", "z", 32) if HAS_AVX512 else \
        ("vmovdqu", "y", 16) if HAS_AVX2 else ("movdqu", "x", 16)
    transfers += [(move, f"%{kind}mm{i}", VECTORS + 64 * i) for i in range(count)]
    return transfers + [("kmovq", f"%k{i}", MASKS + 8 * i) for i in range(8 * HAS_AVX512)]


class Writer:
    """Each kind of piece is a method that returns lines of assembly."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.labels = 0
        self.functions = []
        self.simple = [self.arithmetic] * 4 + [self.shift, self.conditional, self.implicit,
                                               self.string, self.red_zone, self.sse]
        self.simple += [self.avx] * HAS_AVX2 + [self.avx512] * HAS_AVX512
        self.nested = [self.branch, self.branch, self.loop, self.call, self.switch, self.jump]

    def pick(self, words):
        return self.random.choice(words.split() if isinstance(words, str) else words)

    def label(self):
        self.labels += 1
        return f".L{self.labels}"

    def register(self, width=0):
        return self.pick(REGISTERS)[width]

    def vector(self, kind, count=16):
        return f"%{kind}mm{self.random.randrange(count)}"

    def memory(self, alignment=1):
        offset = self.random.randrange(0, 1024, alignment)
        return self.pick([f"data+{MEMORY + offset}(%rip)"] * 2 + [f"{offset}(%r15)"])

    def arithmetic(self):
        width = self.random.randrange(4)
        suffix, register = "qlwb"[width], self.register(width)
        place = self.pick([self.register(width), self.memory()])
        binary = self.pick("add adc sub sbb and or xor cmp test mov") + suffix
        return [self.pick([
            f"{binary} {register}, {place}", f"{binary} {place}, {register}",
            f"{binary} ${self.random.randint(-128, 127) << self.pick([0, 8 * (width < 3)])}, "
            + place,
            f"{self.pick('inc dec neg not mul imul')}{suffix} {place}",
            f"{self.pick('xchg xadd cmpxchg')}{suffix} {register}, {place}",
            f"lock xaddq {self.register()}, {self.memory(8)}"])]

    def shift(self):
        place = self.pick([self.register(), self.memory()])
        count = self.pick(["%cl", f"${self.random.randrange(64)}"])
        return [self.pick([
            f"{self.pick('shl shr sar rol ror rcl rcr')}q {count}, {place}",
            f"{self.pick('shld shrd')} {count}, {self.register()}, {place}",
            f"{self.pick('bt bts btr btc')}q ${self.random.randrange(64)}, {place}",
            f"{self.pick('bsf bsr popcnt imul')} {place}, {self.register()}"])]

    def conditional(self):
        return self.pick([
            [f"set{self.pick(CONDITIONS)} {self.pick([self.register(3), self.memory()])}"],
            [f"cmov{self.pick(CONDITIONS)} {self.memory()}, {self.register()}"],
            [self.pick("stc clc cmc lahf sahf")], ["pushf", f"pop {self.register()}"]])

    def implicit(self):
        """These use registers that they do not name, or name them oddly."""
        register = self.register()
        return self.pick([
            [f"cmpxchg16b {self.memory(16)}"], [f"cmpxchg8b {self.memory(8)}"],
            [f"mov data+{MEMORY}(%rip), {self.pick('%ah %bh %ch %dh')}"],
            [f"pushq {self.memory()}", f"popq {self.memory()}"],
            [f"lea data+77(%rip), {register}", f"mov ({register}), {register}"],
            [f"fildl {self.memory()}", f"fiaddl {self.memory()}", f"fistpll {self.memory()}"],
            ["call 1f", f"1: pop {register}", f"movzbl -1({register}), %eax",
             f"mov %rax, {register}"]])

    def string(self):
        suffix, operation = self.pick("b w l q"), self.pick("movs stos lods cmps scas")
        prefix = self.pick(["", "repe", "repne"] if operation in "cmps scas" else ["", "rep"])
        source = self.random.randrange(256, 768)
        target = self.pick([source, source + 1, self.random.randrange(256, 768)])
        return [f"lea {source}(%r15), %rsi", f"lea {target}(%r15), %rdi",
                f"mov ${self.pick([0, 1, 2, 7, 30])}, %ecx", self.pick("cld cld std"),
                f"{prefix} {operation}{suffix}", "cld", "not %r15", "lea 1(%rsi,%r15), %rsi",
                "lea 1(%rdi,%r15), %rdi", "not %r15"]

    def red_zone(self):
        place, label = f"{-8 * self.random.randint(1, 16)}(%rsp)", self.label()
        return [f"mov {self.register()}, {place}", f"lea {label}(%rip), %rax",
                self.pick(["jmp *%rax", f"j{self.pick(CONDITIONS)} {label}"]), f"{label}:",
                f"mov {place}, %rax"]

    def sse(self):
        vector, place = self.vector("x"), self.pick([self.vector("x"), self.memory(16)])
        operation = self.pick("paddd pxor pshufb mulps addsd pmaddwd ptest ucomisd movdqa")
        return [self.pick([
            f"{operation} {place}, {vector}", f"movups {vector}, {self.memory()}",
            f"pcmpestri $12, {place}, {vector}", f"pextrq $1, {vector}, {self.register()}"])]

    def avx(self):
        place = self.pick([self.vector("y"), self.memory()])
        operation = self.pick("vpaddq vpxor vpshufb vmulpd vfmadd231ps vpermd")
        return [self.pick([
            f"{operation} {place}, {self.vector('y')}, {self.vector('y')}",
            f"vpblendvb {self.vector('y')}, {place}, {self.vector('y')}, {self.vector('y')}",
            f"vmovdqu {self.vector('y')}, {self.memory()}",
            f"{self.pick('andn mulx pdep')} {self.memory()}, {self.register()}, {self.register()}",
            f"shlx {self.register()}, {self.memory()}, {self.register()}"])]

    def avx512(self):
        vectors = f"{self.vector('z', 32)}, {self.vector('z', 32)}"
        mask = f"%k{self.random.randint(1, 7)}"
        place = self.pick([self.vector("z", 32), self.memory(64), self.memory() + "{1to16}"])
        return [self.pick([
            f"{self.pick('vpaddd vpmulld vpermd vaddps')} {place}, {vectors}{{{mask}}}",
            f"vpternlogd $0x96, {place}, {vectors}",
            f"vpcmpd $1, {place}, {self.vector('z', 32)}, {mask}",
            f"vmovdqu8 {self.vector('z', 32)}, {self.memory()}{{{mask}}}",
            f"kortestw %k1, {mask}", f"kmovq {self.memory()}, {mask}"])]

    def branch(self, depth):
        label = self.label()
        return [f"j{self.pick(CONDITIONS)} {label}", *self.block(depth), f"{label}:"]

    def jump(self, depth):
        label = self.label()
        return [f"jmp {label}", ".byte 0x06, 0xe8", f"{label}:", *self.block(depth)]

    def loop(self, depth):
        test, body, end = self.label(), self.label(), self.label()
        return ["movzbl %cl, %ecx", f"{self.pick('jrcxz jecxz')} 1f", "mov $3, %ecx",
                f"jmp {body}", f"1: jmp {end}", f"{body}: push %rcx", *self.block(depth),
                "pop %rcx", f"{self.pick('loop loope loopne')} {test}", f"jmp {end}",
                f"{test}: jmp {body}", f"{end}:"]

    def through_pointer(self, transfer, label):
        """Returns the transfer, and what must follow it to remove the address."""
        register = self.register()
        operand = self.pick([register, f"data+{SLOT}(%rip)", f"{SLOT - MEMORY}(%r15)"])
        return ([f"lea {label}(%rip), {register}", f"mov {register}, data+{SLOT}(%rip)",
                 f"{self.pick(['', 'notrack', BND])} {transfer} *{operand}"],
                f"mov $1, {register}")

    def call(self, depth):
        label, tail = self.label(), self.label()
        lines, first = self.pick([([f"call {label}"], ""), self.through_pointer("call", label)])
        before, ending = self.pick([
            ("", "ret"), ("", "rep ret"), ("push %rax", "ret $8"),
            ("", f"jmp {tail}; {tail}: ret"),
            ("", f"lea {tail}(%rip), %rax; push %rax; ret; {tail}: mov $2, %eax; ret")])
        body = self.block(depth)
        self.functions += [f"{label}:", first, *body, ending]
        return [before, *lines]

    def switch(self, depth):
        table, end = self.label(), self.label()
        cases = [self.label() for _ in range(self.pick([2, 3, 9]))]
        self.functions += [f"{table}:"] + [
            f".long {self.pick(cases)} - {table}" for _ in range(256)]
        lines = ["movzbl %al, %eax", f"lea {table}(%rip), %rdx", "movslq (%rdx,%rax,4), %rax",
                 "lea (%rax,%rdx), %rdx", "jmp *%rdx"]
        for case in cases:
            onward, first = self.through_pointer("jmp", label := self.label())
            lines += [f"{case}: mov {self.memory()}, %rax", "mov %rax, %rdx",
                      *self.block(0), *onward, f"{label}: {first}", f"jmp {end}"]
        return lines + [f"{end}:", *self.block(depth)]

    def block(self, depth, length=4):
        lines = []
        for _ in range(self.random.randint(0, length)):
            nests = depth and self.random.random() < 0.3
            lines += self.pick(self.nested)(depth - 1) if nests else self.pick(self.simple)()
        return lines

    def routine(self, label):
        return [f"{label}:", *(f"push {register}" for register in SAVED),
                f"lea data+{MEMORY}(%rip), %r15", "call load_state", *self.block(3, 40),
                "call save_state", *(f"pop {register}" for register in reversed(SAVED)), "ret"]


def write(seed, count):
    writer = Writer(seed)
    labels = [writer.label() for _ in range(count)]
    routines = [line for label in labels for line in writer.routine(label)]
    return "\n".join([
        ".text", ".globl sequences, sequences_end", ".balign 4096", "sequences:",
        "data: .skip 4096", f".long {count}", *(f".long {label} - data" for label in labels),
        "load_state:", f"pushq data+{FLAGS}(%rip)", "popf",
        *(f"{move} data+{at}(%rip), {register}" for move, register, at in state_transfers()),
        "ret", "save_state:", "pushf", f"popq data+{FLAGS}(%rip)",
        *(f"{move} {register}, data+{at}(%rip)" for move, register, at in state_transfers()),
        "ret", *routines, *writer.functions, "sequences_end:",
        '.section .note.GNU-stack, "", @progbits', ""])
