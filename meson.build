project('tally', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.63',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'])

# What is particular to a processor lies in files that end in this name.
cpu = host_machine.cpu_family()
assert(cpu in ['x86_64', 'aarch64'], 'Tally runs on x86-64 and AArch64, and not on ' + cpu)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DTALLY_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wmissing-prototypes', '-Wformat=2', '-Wvla', '-Wno-unused-parameter',
  language: 'c')

# Tally often runs as root and reads other users' binaries, so every build is hardened as Debian
# would: the one that is tested is the one that is packaged. Code inside the target opts out.
add_project_arguments('-fstack-protector-strong', language: 'c')
if get_option('optimization') != '0' and get_option('b_sanitize') == 'none'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif

libraries = [
  dependency('glib-2.0', version: '>= 2.72', include_type: 'system'),
  dependency('jansson'),
  dependency('libbpf'),
  dependency('libdeflate'),
  dependency('libdw'),
  dependency('libelf'),
  dependency('liblzma'),
  dependency('libprotobuf-c'),
  dependency('libzstd'),
  dependency('ncursesw', include_type: 'system'),
  dependency('sqlite3', version: '>= 3.36'),
  dependency('threads'),
  dependency('zlib'),
  # These are loaded on demand.
  dependency('capstone', include_type: 'system').partial_dependency(compile_args: true),
  dependency('libcurl').partial_dependency(compile_args: true),
  dependency('libmicrohttpd').partial_dependency(compile_args: true),
  cc.find_library('Zydis'),
  cc.find_library('bz2'),
  cc.find_library('iberty'),
  cc.find_library('m'),
]

subdir('src')

# The build id keeps one build's cache from another's.
executable('tally', 'src/main.c', dependencies: core,
  link_args: '-Wl,-z,relro,-z,now,--build-id')

executable('make_big_profile', 'bench/make_big_profile.c',
  dependencies: core, build_by_default: false)
executable('make_fleet', 'bench/make_fleet.c', dependencies: core, build_by_default: false)

subdir('tests/unit')
# Some of its seeds are x86 code.
if cpu == 'x86_64'
  subdir('tests/fuzz')
endif
