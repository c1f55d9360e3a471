agent_sources = files(
  'block_table.c',
  'code_map.c',
  'fatal_signal.c',
  'filter_watch.c',
  'generated_code.c',
  'heap.c',
  'hooks_patched.c',
  'hooks_python.c',
  'hooks_signals.c',
  'large_block.c',
  'ledger.c',
  'look.c',
  'mappings.c',
  'node.c',
  'outer_call.c',
  'patch_entries_' + cpu + '.S',
  'patches.c',
  'process.c',
  'python.c',
  'python_memo.c',
  'python_stack.c',
  'sampling.c',
  'signal_entry_' + cpu + '.S',
  'signal_frame_' + cpu + '.c',
  'signal_stack.c',
  'site.c',
  'spans.c',
  'stack_memo.c',
  'stack_switch_' + cpu + '.S',
  'thread.c',
  'thread_layout_' + cpu + '.c',
  'thread_name.c',
  'tick_budget.c',
  'tick_signal.c',
  'timer.c',
  'walk.c',
)

preloaded_sources = files(
  'api.c',
  'environment.c',
  'exports.c',
  'handle.c',
  'hooks_exec.c',
  'hooks_fds.c',
  'hooks_libc_copies.c',
  'hooks_malloc.c',
  'hooks_mmap.c',
  'hooks_names.c',
  'hooks_new.c',
  'hooks_sandbox.c',
  'hooks_signals_libc.c',
  'hooks_threads.c',
  'life.c',
  'next.c',
  'preload.c',
  'redirect.c',
)

if cpu == 'aarch64'
  preloaded_sources += files('hooks_waits_aarch64.c')
endif

freestanding_sources = files(
  'freestanding/boot.c',
  'freestanding/hooks_system_calls.c',
  'freestanding/thread_slots.c',
)

# It runs inside other programs, so it is built the same whatever this build's options are.
agent_options = ['b_sanitize=none', 'optimization=2']
agent_arguments = ['-U_FILE_OFFSET_BITS', '-U_FORTIFY_SOURCE', '-ftls-model=initial-exec',
                   '-fno-plt', '-fno-stack-protector', '-fno-strict-aliasing',
                   '-fno-builtin-malloc', '-fno-builtin-bcmp', '-fno-builtin-strnlen',
                   # Wide loads of fields that were just stored one by one stall the processor.
                   '-fno-tree-vectorize', '-fno-tree-slp-vectorize'] + injected_arguments

agents = {
  'agent': shared_module('tally-agent',
    agent_sources, preloaded_sources, injected_sources, python_sources, unwind_sources,
    include_directories: '../..',
    gnu_symbol_visibility: 'hidden',
    override_options: agent_options,
    c_args: agent_arguments,
    # A built-in allocator is patched before any other library's constructor can call it.
    link_args: ['-Wl,-z,now', '-Wl,-z,nodelete', '-Wl,-z,initfirst'] + injected_link_arguments),
  'freestanding_agent': shared_library('tally-freestanding-agent',
    agent_sources, freestanding_sources, injected_sources, python_sources, unwind_sources,
    include_directories: '../..',
    gnu_symbol_visibility: 'hidden',
    override_options: agent_options,
    c_args: agent_arguments + ['-DAGENT_IS_FREESTANDING', '-ffunction-sections',
                               '-fdata-sections'],
    link_args: ['-nostdlib', '-Wl,--gc-sections,--entry=boot_entry,--undefined=patch_table',
                '-Wl,--undefined=system_page_size',
                # The recorder expects one segment of code and one of variables.
                '-Wl,--build-id,-Bsymbolic,-z,noseparate-code,-z,norelro',
                cc.get_supported_link_arguments('-Wl,--no-rosegment')] + injected_link_arguments),
}

foreach name, agent : agents
  stripped_agent = custom_target('stripped_' + name,
    input: agent,
    output: name + '.stripped',
    command: [find_program('objcopy'), '--strip-debug', '@INPUT@', '@OUTPUT@'])

  sources += custom_target(name + '_embedded.o',
    input: stripped_agent,
    output: name + '_embedded.o',
    command: [embed, '-DEMBED_START=@0@_object'.format(name),
              '-DEMBED_END=@0@_object_end'.format(name)])
endforeach
