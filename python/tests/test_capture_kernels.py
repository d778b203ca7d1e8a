"""Launches of Triton, TileLang and torch.compile within a capture."""

import pytest
import tilelang
import tilelang_kernels
import tilesim
import torch
import triton
import triton.language as tl

WIDTH = 1024
STAND_IN = "depends on values that were never computed"


@triton.jit
def sum_rows(rows, lengths, sums, WIDTH: tl.constexpr):
    """CTA i adds up the first lengths[i] of its 64 rows."""
    columns, total = tl.arange(0, WIDTH), tl.zeros([WIDTH], tl.float32)
    for row in range(tl.load(lengths + tl.program_id(0))):
        total += tl.load(rows + (tl.program_id(0) * 64 + row) * WIDTH + columns)
    tl.store(sums + tl.program_id(0) * WIDTH + columns, total)


@triton.jit
def halve(source, target):
    places = tl.arange(0, 4)
    tl.store(target + places, tl.cdiv(tl.load(source + places), 2))


@triton.jit
def scatter_signs(source, places, target):
    offsets = tl.arange(0, 4)
    tl.store(target + tl.load(places + offsets), (tl.load(source + offsets) > 0).to(tl.int64))


def launch_sum(lengths):
    rows, sums = torch.empty(256, WIDTH, device="cuda"), torch.zeros(4, WIDTH, device="cuda")
    sum_rows[(4,)](rows, lengths, sums, WIDTH)
    return sums


def integers(*values):
    return torch.tensor(values, device="cuda")


def counts(run, prefix):
    launches = [each for each in run.launches if each.operator.startswith(prefix)]
    found = [tilesim.count(each.graph, "h100") for each in launches]
    return [(each["compulsory_read_bytes"], each["compulsory_write_bytes"]) for each in found]


def rows_read(run):
    return [(read - 4 * 8) / (4 * WIDTH) for read, _ in counts(run, "triton::sum_rows")]


def test_each_launch_follows_the_integers_of_its_time():
    with tilesim.capture("h100") as run:
        lengths = integers(1, 64, 0, 7)
        launch_sum(lengths)
        launch_sum(lengths.clamp_(max=10))
    assert rows_read(run) == [72, 18]


def test_integers_that_a_small_kernel_writes_are_computed():
    with tilesim.capture("h100") as run:
        lengths = integers(0, 0, 0, 0)
        halve[(1,)](integers(1, 64, 0, 7), lengths)
        assert lengths.tolist() == [1, 32, 0, 4]
        launch_sum(lengths)
    assert rows_read(run) == [37]


def test_what_a_kernel_writes_is_otherwise_unknown():
    with tilesim.capture("h100"), pytest.warns(UserWarning, match=STAND_IN):
        launch_sum(integers(1, 1, 1, 1)).tolist()


@pytest.mark.parametrize("hints", [{}, {"sum_rows": {"lengths": 5}}])
def test_unknown_integers_need_a_hint(hints):
    with tilesim.capture("h100", hints=hints) as run:
        lengths = integers(9, 9, 9, 9)
        scatter_signs[(1,)](torch.randn(1 << 20, device="cuda"), integers(2, 0, 3, 1), lengths)
        launch_sum(lengths)
    refusals = [row["reason"] for row in run.unmodelled if row["operator"] == "triton::sum_rows"]
    if hints:
        assert rows_read(run) == [20] and not refusals
    else:
        assert __file__ in refusals[0] and "'lengths'" in refusals[0]


def test_a_view_may_reach_into_the_rest_of_its_allocation():
    with tilesim.capture("h100") as run:
        rows, sums = torch.empty(300, WIDTH, device="cuda"), torch.empty(4, WIDTH, device="cuda")
        for first in 44, 45:
            sum_rows[(4,)](rows[first : 2 * first], integers(64, 64, 64, 64), sums, WIDTH)
    assert rows_read(run) == [256]
    assert "reaches element" in run.unmodelled[-1]["reason"]


def test_guessed_integers_are_warned_of():
    with tilesim.capture("h100"), pytest.warns(UserWarning, match="integer tensor of sum_rows"):
        launch_sum(torch.randn(1 << 15, 64, device="cuda")[:4].argmax(1))


@triton.autotune([triton.Config({"BLOCK": n}) for n in (32, 4096, 1 << 21)], key=["size"])
@triton.jit
def double(source, target, size, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + places, 2 * tl.load(source + places, places < size), places < size)


def test_an_autotuner_takes_the_fastest_and_forgets_it_afterwards():
    """The last configuration does not compile."""
    with tilesim.capture("h100") as run:
        source, target = (torch.empty(1 << 22, device="cuda") for _ in range(2))

        def launch():
            double[lambda meta: ((1 << 22) // meta["BLOCK"],)](source, target, 1 << 22)

        time_ms = triton.testing.do_bench(launch)
    assert double.best_config.kwargs == {"BLOCK": 4096} and not double.cache
    assert counts(run, "triton::double") == [(1 << 24, 1 << 24)]
    assert time_ms == pytest.approx(run.time_us / 1000)


def test_a_tilelang_launch():
    with tilesim.capture("h100") as run:
        shapes = (512, 256), (384, 256), (384,), (512, 384)
        tensors = [torch.empty(each, dtype=torch.half, device="cuda") for each in shapes]
        tilelang_kernels.matmul(512, 384, 256)(*tensors)
    assert run.flops == 2 * 512 * 384 * 256 and not run.unmodelled
    assert counts(run, "tilelang::kernel") == [(2 * (512 + 384) * 256, 2 * 512 * 384)]


def test_tilelangs_autotuner_takes_pass_configs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    configs = [{"BK": 32, "pass_configs": {"tl.disable_warp_specialized": True}}]
    with tilesim.capture("h100") as run:
        kernel = tilelang.autotune(configs=configs)(tilelang_kernels.matmul)(512, 384, 256)
        shapes = (512, 256), (384, 256), (384,), (512, 384)
        kernel(*(torch.empty(each, dtype=torch.half, device="cuda") for each in shapes))
    assert run.flops == 2 * 512 * 384 * 256
    assert kernel.pass_configs == configs[0]["pass_configs"]


def requantise_on(gpu, make):
    with tilesim.capture(gpu) as run:
        packed = torch.empty(4096, 512, dtype=torch.float4_e2m1fn_x2, device="cuda")
        scales = torch.empty(4096, 32, dtype=torch.float8_e8m0fnu, device="cuda")
        result = make()(packed, scales)
        assert (result.shape, result.dtype) == (packed.shape, packed.dtype)
    assert not run.unmodelled
    return counts(run, "tilelang::kernel")


def test_tilelang_takes_and_gives_packed_fp4():
    found = requantise_on("b200", lambda: tilelang_kernels.requantise(1024))
    assert found == [(4096 * (512 + 32), 4096 * 512)]


@pytest.mark.parametrize(
    ("source", "given", "target", "columns"),
    [
        ("float4_e2m1fn", torch.float4_e2m1fn_x2, "float16", 1024),
        ("float4_e2m1fn", torch.float4_e2m1fn_x2, "float4_e2m1fn", 512),
        ("float16", torch.half, "float4_e2m1fn", 256),
        ("int4", torch.int8, "int4", 512),
    ],
)
def test_a_dynamic_axis_may_be_packed(source, given, target, columns):
    with tilesim.capture("b200") as run:
        result = tilelang_kernels.convert(source, target)(*matrices(given, 4096 * 512))
        assert result.shape == (4096 * columns,)
    read_bytes, written_bytes = 4096 * 512 * given.itemsize, 4096 * columns * result.itemsize
    assert counts(run, "tilelang::kernel") == [(read_bytes, written_bytes)]


def test_a_kernel_of_an_ended_capture_is_refused():
    shapes = (512, 256), (384, 256), (384,), (512, 384)
    with tilesim.capture("h100") as first:
        kernel = tilelang_kernels.matmul(512, 384, 256)
    with tilesim.capture("h100"), pytest.raises(tilesim.Error, match="compile it again"):
        kernel(*matrices(torch.half, *shapes))
    assert not first.launches


def test_a_chosen_configuration_needs_no_inputs_of_the_autotuner(tmp_path, monkeypatch):
    """The autotuner could not make them, as the count of rows is dynamic."""
    monkeypatch.chdir(tmp_path)
    tuned = tilelang.autotune(configs=[{"BM": 8}, {"BM": 32}])(tilelang_kernels.requantise)
    assert requantise_on("b200", lambda: tuned(1024, BM=4)) == [(4096 * (512 + 32), 4096 * 512)]


@pytest.mark.parametrize(("gpu", "version", "sms"), [("a100", "8.0", 108), ("b200", "10.0", 148)])
def test_tilelang_finds_the_gpu(gpu, version, sms):
    from tilelang.carver.arch import CUDA
    from tilelang.contrib import nvcc

    before = tilelang.tvm.cuda(0).exist
    with tilesim.capture(gpu):
        assert nvcc.get_target_compute_version() == version
        assert CUDA("cuda").compute_max_core == sms
        kernel = tilelang_kernels.matmul(512, 384, 256)
        assert nvcc.get_target_compute_version(kernel.target) == version
        with pytest.raises(AttributeError, match="no 'show_sass' in a capture"):
            kernel.show_sass()
        tilelang.tvm.cuda(0).sync()
        assert not tilelang.tvm.cuda(1).exist and tilelang.tvm.cpu(0).exist
    assert tilelang.tvm.cuda(0).exist == before


def tritons_cublas():
    from triton._C.libtriton import nvidia

    return nvidia.cublas.CublasLt(torch.empty(1 << 20, dtype=torch.uint8, device="cuda"))


def matrices(dtype, *shapes):
    return [torch.empty(each, dtype=dtype, device="cuda") for each in shapes]


@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16])
def test_tritons_cublas_takes_as_long_as_torchs(dtype):
    with tilesim.capture("h100") as run:
        a, b, c = matrices(dtype, (2048, 512), (1024, 512), (2048, 1024))
        cublas, time_ms = tritons_cublas(), triton.testing.do_bench
        assert time_ms(lambda: cublas.matmul(a, b, c)) == time_ms(lambda: torch.mm(a, b.t(), out=c))
        added_ms = time_ms(lambda: c.addmm_(a, b.t()))
        assert time_ms(lambda: cublas.gemm(a, b, c, c, 1.0, 1.0)) == added_ms
        with pytest.raises(RuntimeError, match=r"give \[M, K\], \[N, K\]"):
            cublas.matmul(a, b.t(), c)
        with pytest.raises(RuntimeError, match="give two of torch.float8_e4m3fn"):
            cublas.block_scaled_matmul_mxfp8(a, b, c, a, b)
        with pytest.raises(RuntimeError, match="on the host"):
            cublas.matmul(torch.empty(2048, 512, dtype=dtype), b, c)
    assert run.flops == 4 * 2 * 2048 * 1024 * 512


@pytest.mark.parametrize(
    ("name", "dtype", "row_bytes", "block"),
    [("mxfp8", torch.float8_e4m3fn, 4096, 32), ("nvfp4", torch.uint8, 2048, 16)],
)
def test_tritons_cublas_scales_blocks(name, dtype, row_bytes, block):
    with tilesim.capture("b200") as run:
        factors = matrices(dtype, (2048, row_bytes), (1024, row_bytes))
        scales = matrices(torch.uint8, 2048 * 4096 // block, 1024 * 4096 // block)
        product = getattr(tritons_cublas(), f"block_scaled_matmul_{name}")
        product(*factors, *matrices(torch.half, (2048, 1024)), *scales)
    assert run.flops == 2 * 2048 * 1024 * 4096 and not run.unmodelled
    assert run.launches[0].dram_read_bytes == pytest.approx(
        3072 * (row_bytes + 4096 // block), rel=0.01
    )


def test_a_kept_cublas_serves_each_capture():
    runs, kept = [], []
    for gpu in "h100", "b200":
        with tilesim.capture(gpu) as run:
            kept.append(triton.testing.cublas())
            for cublas in kept:
                cublas.matmul(*matrices(torch.half, *[(512, 512)] * 3))
        runs.append(run)
    assert [each.flops for each in runs] == [2 * 512**3, 4 * 512**3]
    assert kept[0] is not kept[1]


def test_proton_is_turned_off_with_a_warning(tmp_path):
    from triton.profiler import activate, scope, start
    from triton.profiler.hooks import HookManager

    with tilesim.capture("h100") as run:
        with pytest.warns(UserWarning, match="Proton measures a real GPU"):
            session = start(str(tmp_path / "profile"), hook="triton")
        activate(session)
        with scope("sum", {"bytes": 1}):
            launch_sum(integers(1, 2, 3, 4))
    assert counts(run, "triton::") == [(10 * WIDTH * 4 + 32, 4 * WIDTH * 4)]
    assert not HookManager.active_hooks


@pytest.fixture
def cold_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))


def test_compiled_code_runs_forward_and_backward_and_again(cold_compiler):
    gate = torch.compile(lambda source, weight: (source @ weight).sin() * 2)
    size_bytes = 4 * 2048 * WIDTH
    for _ in range(2):
        with tilesim.capture("h100", autotune=1) as run:
            source = torch.empty(2048, WIDTH, device="cuda", requires_grad=True)
            gate(source, torch.empty(WIDTH, WIDTH, device="cuda")).backward(source.detach())
        assert run.flops == 2 * 2 * 2048 * WIDTH * WIDTH and not run.unmodelled
        assert counts(run, "inductor::") == [(size_bytes, size_bytes), (2 * size_bytes, size_bytes)]
        assert [e.backward for e in run.launches if "inductor" in e.operator] == [False, True]


def test_compiled_lookups_follow_compiled_indices_or_warn(cold_compiler):
    positions = torch.compile(lambda tokens: tokens % 10)
    look_up = torch.compile(lambda table, rows: table[rows] * 2)
    with tilesim.capture("h100", autotune=1) as run:
        table = torch.empty(4096, WIDTH, device="cuda")
        look_up(table, positions(torch.arange(64, device="cuda")))
        assert counts(run, "inductor::")[1] == (8 * 64 + 4 * 10 * WIDTH, 4 * 64 * WIDTH)
        unknown = torch.randint(9, [1 << 25], device="cuda")[:64]
        with pytest.warns(UserWarning, match=STAND_IN):
            look_up(table, unknown)
    assert len(counts(run, "inductor::")) == 3


@pytest.mark.parametrize("padding", [(0, 0, 0, 7), (0, 47)])
def test_compiled_padding_reads_only_its_source(cold_compiler, padding):
    pad = torch.compile(lambda source: torch.nn.functional.pad(source, padding), dynamic=False)
    with tilesim.capture("h100", autotune=1) as run:
        padded = pad(torch.empty(1001, 768, device="cuda"))
    ((read_bytes, written_bytes),) = counts(run, "inductor::")
    assert read_bytes == 4 * 1001 * 768
    assert written_bytes == padded.nbytes


def test_the_compilers_autotuner_never_prefers_an_unknown_time(cold_compiler):
    from torch._inductor.runtime.benchmarking import benchmarker

    with tilesim.capture("h100") as run:
        source = torch.empty(WIDTH, WIDTH, device="cuda")
        assert 0 < benchmarker.benchmark_gpu(source.sin) < 1
        assert benchmarker.benchmark_gpu(source.median) == float("inf")
    assert not run.launches and not run.unmodelled
