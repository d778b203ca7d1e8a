import math
import re

import pytest
import tilelang_control_kernels as kernels
import tilesim
import torch
from checks import line_of, nodes, program_time_us

ROW = 4 * kernels.WIDTH


def imported(kernel, args=(), **keywords):
    return tilesim.from_tilelang(kernel, args, arch="a100", thread_registers=0, **keywords)


def assert_rows(graph, read, written):
    """Distinct rows read, and stores of a row. The few bytes of indices are less than a row."""
    fetched = graph.simulate(exact=True).dram_read_bytes
    stored = tilesim.count(graph)["l2_write_bytes"]
    assert (fetched // ROW, stored // ROW) == (read, written)


def test_a_factorys_arguments_are_not_its_kernels():
    with pytest.raises(tilesim.NeedsHint, match="hints={'live'"):
        imported(kernels.copy_live_rows, (64, 512, True))
    assert_rows(imported(kernels.copy_live_rows, (64, 512, True), hints={"live": 40}), 40, 40)


def test_a_finished_kernel_takes_a_launchs_arguments():
    kernel, rows = kernels.copy_live_rows.get_tir(64, 512, True), tilesim.Tensor((64, 512), "f16")
    assert_rows(imported(kernel, (rows, rows, 24)), 24, 24)
    with pytest.raises(tilesim.InputError, match=r"py:\d+: 'Y' is given Tensor\(\(32, 512\)"):
        imported(kernel, {"Y": tilesim.Tensor((32, 512), "f16"), "live": 24})
    with pytest.raises(tilesim.InputError, match="takes no rows; give it some of X, Y, live"):
        imported(kernel, rows=64)


def test_sizes_strides_scalars_and_hints_come_from_the_arguments():
    x, y = torch.empty(64, 1024, device="meta")[:, :256], torch.empty(64, 256, device="meta")
    args = x, torch.tensor([3, 5, 20, 30], dtype=torch.int32), y, 2
    graph = imported(kernels.copy_segments, args)
    assert_rows(graph, 29, 27 + 3 * 2)
    assert graph._tensors["X"].strides == (1024, 1)
    with pytest.raises(tilesim.NeedsHint) as asked:
        imported(kernels.copy_segments.get_tir(*args))
    assert set(asked.value.keys) == {"rows", "segments", "stride", "extra", "Starts"}


def test_a_while_loop_with_no_closed_form():
    rows = [first << n for first in (1, 2, 3) for n in range(6) if first << n < 64]
    assert_rows(imported(kernels.doubling), len(set(rows)), len(rows))


def test_a_bisection():
    with pytest.raises(tilesim.NeedsHint, match="'Starts'"):
        imported(kernels.bisection)
    assert_rows(imported(kernels.bisection, hints={"Starts": [0, 9, 9, 9, 30, 31, 64, 64]}), 4, 64)


def test_a_break_is_final():
    marks = [int(row in (5, 9)) for row in range(64)]
    assert_rows(imported(kernels.until_marked, hints={"Marks": marks}), 10, 10)


def test_continue_skips_a_counters_step():
    marks = [int(row % 4 == 3) for row in range(64)]
    assert_rows(imported(kernels.compact, hints={"Marks": marks}), 17, 17)


def test_a_loop_that_reals_end_takes_its_trips_from_a_hint():
    key = f"line {line_of('tilelang_control_kernels.py', 'while X[row, 0]')}"
    with pytest.raises(tilesim.NeedsHint, match=key):
        imported(kernels.until_small)
    assert_rows(imported(kernels.until_small, hints={key: 7}), 7, 7)


def test_threads_leave_a_loop_at_different_times():
    counts = tilesim.count(imported(kernels.strided_by_threads, size=600))
    assert (counts["compulsory_read_bytes"], counts["compulsory_write_bytes"]) == (2400, 2400)


def test_early_returns():
    lengths = [row % 3 for row in range(64)]
    assert_rows(imported(kernels.leaves_early, hints={"Lengths": lengths}), 32, 32)


def test_a_workspace_stays_in_l2_between_kernels(tmp_path):
    assert_rows(imported(kernels.through_a_workspace, part=1), 32, 32)
    whole = imported(kernels.through_a_workspace)
    result = whole.simulate(exact=True)
    assert result.dram_read_bytes == 64 * ROW
    whole.save(tmp_path / "both.dot")
    assert {file.name for file in tmp_path.iterdir()} == {"both.dot", "both_0.dot", "both_1.dot"}
    assert program_time_us(tmp_path / "both.dot", "a100") == pytest.approx(result.time_us)


def test_indices_that_pass_through_a_ring():
    picks = [[step * 16 + i % (step + 1) for i in range(8)] for step in range(4)]
    assert_rows(imported(kernels.gather_in_stages, hints={"Picks": picks}), 1 + 2 + 3 + 4, 32)


def test_a_table_of_pointers():
    assert_rows(imported(kernels.from_pointers), 64, 64)


def test_a_mask_of_two_boxes():
    assert_rows(imported(kernels.outside_a_window, start=40, end=232), 0, 16)


def test_a_poll_ends_at_once_and_says_so():
    with pytest.warns(UserWarning, match="wait for another CTA"):
        graph = imported(kernels.after_a_flag)
    assert_rows(graph, 8, 8)
    assert tilesim.count(graph)["compulsory_read_bytes"] == 8 * ROW + 4


def test_a_table_that_its_kernel_changes_is_named():
    with pytest.warns(UserWarning, match="steers by 'Places' and writes it"):
        assert_rows(imported(kernels.advances, hints={"Places": range(0, 64, 8)}), 8, 8)


@pytest.mark.parametrize("is_butterfly, adds", [(True, 4 * 8), (False, math.comb(16, 3))])
def test_inner_loops_that_follow_outer_indices_are_counted(is_butterfly, adds):
    graph, found = imported(kernels.nested_sums, (4, is_butterfly)), 0
    for node in nodes(graph, "vector"):
        share = re.search(r"\badd = ([\d.e-]+)", node["ops"])
        found += float(share[1]) * math.prod(map(int, node["tile"].split(",")))
    assert found == pytest.approx(128 * adds, rel=1e-3)
    assert graph.simulate().time_us < 20
