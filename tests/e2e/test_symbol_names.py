"""The names of other languages' functions, and of functions that share their code."""
import pytest

from harness import ROOT, needs_root, run
from viewing import serve

OTHERS = ["never_called", "really_called"]


@pytest.fixture
def twins(build):
    return lambda linker="gold": build(
        "twins.c", "-fno-ipa-icf", "-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all")


def called_by_main(tally, program):
    tally("record", "-F", "2999", "--", program)
    return {stack[stack.index("main") + 1] for stack in tally.folded().user()
            if "main" in stack[:-1]}


@pytest.mark.parametrize("flags, ada", [(["-DGNAT"], "mesh.cells.relax"),
                                        ([], "mesh__cells__relax__2")])
def test_other_languages_are_demangled_and_c_is_not(user_tally, build, flags, ada):
    assert called_by_main(user_tally, build("languages.c", *flags)) >= {
        "O.spin_leaf", "shapes.middle(int)", "physics::relax", ada, "foo__bar"}
    for symbol in "__physics_MOD_relax", "mesh__cells__relax__2":
        assert user_tally.folded("--focus", symbol)


@pytest.mark.parametrize("linker", ["gold", "lld"])
def test_each_alias_finds_the_shared_row(user_tally, twins, linker):
    user_tally("record", "-F", "2999", "--", twins(linker))
    row = user_tally.rows()["idle"]
    assert row["aliases"] == OTHERS
    assert "shared with never_called and 1 more" in user_tally("report").stdout
    for name in OTHERS:
        assert user_tally.folded("--focus", name).total() == row["total"]
        assert user_tally.rows("--callers", name)["main"]["total"] == row["total"]
        assert "idle" in user_tally("annotate", "--function", name).stdout


def test_alias_toggles_counting(user_tally, twins):
    user_tally("count", "--toggle-collect", "really_called", "--", twins())
    rows = [row for row in user_tally.rows().values() if row["self"]]
    assert [(row["name"], row["aliases"]) for row in rows] == [("idle", OTHERS)]


@needs_root
def test_alias_is_timed(tally, twins):
    tally("record", "--span", "really_called", "--", twins())
    assert "1 timed call" in tally("report", "--spans").stdout


def test_spellings_of_the_c_library_are_no_aliases(tally):
    tally("count", "--", "ls", "/")
    rows = tally.rows()
    assert not [name for name in ("malloc", "free", "write") if "aliases" in rows[name]]


def test_stored_aliases_are_read_merged_and_exported(tally):
    stored = ROOT / "tests/data/version-1-aliases.tally"
    assert "shared with never_called and 1 more" in tally("report", stored).stdout
    assert tally.rows(stored, stored)["idle"]["aliases"] == OTHERS
    for format in "tally", "pprof":
        tally("export", "--format", format, "-o", f"copy.{format}", stored)
        assert tally.rows(f"copy.{format}")["idle"]["aliases"] == OTHERS


def test_viewer_says_that_a_row_is_shared(tally, page):
    tally.profile.write_bytes((ROOT / "tests/data/version-1-aliases.tally").read_bytes())
    page.open(serve(tally), view="table")
    assert page.textContent(".via") == "shared"


def test_fortran(tally, tmp_path):
    (tmp_path / "heat.f90").write_text("""
        module physics
        contains
          subroutine relax(s)
            real(8) :: s
            do i = 1, 20000000
              s = s * 0.5d0 + i
            end do
          end subroutine
        end module
        program heat
          use physics
          real(8) :: s = 1
          call relax(s)
          print *, s
        end program""")
    for flags in ["-O0"], ["-O2", "-g"]:
        run("gfortran", *flags, "heat.f90", "-o", "heat", cwd=tmp_path)
        tally("record", "--", "./heat")
        assert tally.folded().share("physics::relax") > 0.5


@pytest.mark.parametrize("flags", ["-O0", "-O2 -g -gnatn"])
def test_ada(tally, tmp_path, flags):
    (tmp_path / "mesh.ads").write_text("package Mesh is procedure Relax with Inline; end;")
    (tmp_path / "mesh.adb").write_text("""
        package body Mesh is
           S : Float := 1.0 with Volatile;
           procedure Relax is begin for I in 1 .. 20000000 loop S := S * 0.5 + 1.0; end loop; end;
        end;""")
    (tmp_path / "grid.adb").write_text("with Mesh; procedure Grid is begin Mesh.Relax; end;")
    run("gnatmake", *flags.split(), "grid.adb", cwd=tmp_path)
    tally("record", "--", "./grid")
    assert tally.folded().share("grid", "mesh.relax") > 0.5
