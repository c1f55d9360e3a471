cmocka = dependency('cmocka', required: false, disabler: true)

unit_tests = [
]

foreach name : unit_tests
  test(name,
    executable(name + '_test', name + '_test.c',
      dependencies: [core, cmocka], build_by_default: false))
endforeach
