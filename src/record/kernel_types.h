/*
 * The few of the kernel's types that the sampler's BPF refers to. libbpf would parse all of the
 * kernel's BTF and search it once for each of them, which takes longer than the rest of a short
 * recording.
 */
#pragma once

#include <bpf/btf.h>
#include <glib.h>

/* BTF for libbpf's `btf_custom_path`, from the cache if it is there. NULL if the kernel has none.
 */
GBytes *kernel_types_for(const struct btf *object);
