"""Asynchronous copies and mbarriers."""

from itertools import product

from .form import Form, family, titled
from .memory import private_cell
from .threads import exchange


def shared_barrier(count):
    return [
        ".shared .align 8 .b64 gate",
        "setp.eq.u32 %p0, %t, 0",
        f"@%p0 mbarrier.init.shared.b64 [gate], {count}",
        "bar.sync 0",
    ]


def wait_until(opcode, token, label="WAIT"):
    return [f"{label}:", f"mbarrier.{opcode}.b64 %p1, [gate], {token}", f"@!%p1 bra {label}"]


@family
def cp_async():
    # Each thread copies from the second half of its record into a cell holding the first half.
    ins, outs = ["noise64"] * 4 + ["small", "pred", "noise64"], ["b64"] * 2
    prepare = [*private_cell("shared", 16, 64), "cvta.to.global.u64 %x2, %in"]
    read_back = ["ld.shared.v2.b64 {%d0, %d1}, [%x0]"]
    for (cache, count), (note, tail) in product(
        (("ca", 4), ("ca", 8), ("ca", 16), ("cg", 16)),
        (("", ""), ("source size", ", %r0"), ("source size 0", ", 0"), ("ignore source", ", %a5")),
    ):
        opcode = f"cp.async.{cache}.shared.global"
        body = [f"mad.lo.u32 %r0, %a4, {count // 3}, 1"] * (note == "source size") + prepare
        body += [f"{opcode} [%x0], [%x2+16], {count}{tail}", "cp.async.wait_all", *read_back]
        yield Form(titled(opcode, f"{count} bytes, {note}".strip(", ")), body, ins, outs, 64)
    copy = "cp.async.ca.shared.global [%x0], [%x2+16], 16"
    scenes = {
        "cp.async.cg.shared::cta.global.L2::128B": [
            "cp.async.cg.shared::cta.global.L2::128B [%x0], [%x2+16], 16",
            "cp.async.wait_all",
            *read_back,
        ],
        "cp.async.wait_group [two groups]": [
            "cp.async.ca.shared.global [%x0], [%x2+24], 8",
            "cp.async.commit_group",
            "cp.async.ca.shared.global [%x0+8], [%x2+16], 8",
            "cp.async.commit_group",
            "cp.async.wait_group 1",
            "ld.shared.b64 %d0, [%x0]",
            "cp.async.wait_group 0",
            "ld.shared.b64 %d1, [%x0+8]",
        ],
        "cp.async.mbarrier.arrive.shared.b64": [
            *shared_barrier(64),
            copy,
            "cp.async.mbarrier.arrive.shared.b64 [gate]",
            "mbarrier.arrive.shared.b64 %x3, [gate]",
            *wait_until("test_wait.shared", "%x3"),
            *read_back,
        ],
        "cp.async.mbarrier.arrive.noinc.shared.b64": [
            *shared_barrier(64),
            copy,
            "cp.async.mbarrier.arrive.noinc.shared.b64 [gate]",
            *wait_until("try_wait.parity.shared", "0"),
            *read_back,
        ],
        "cp.async.bulk.shared::cluster.global": [
            *shared_barrier(1),
            "fence.proxy.async",
            "bar.sync 0",
            "@%p0 mbarrier.arrive.expect_tx.shared.b64 %x3, [gate], 1024",
            "@%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
            "[%x0], [%x2], 1024, [gate]",
            *wait_until("try_wait.parity.shared", "0"),
            *read_back,
        ],
        "cp.async.bulk.global.shared::cta": [
            "fence.proxy.async",
            "cp.async.bulk.global.shared::cta.bulk_group [%x2+16], [%x0], 16",
            "cp.async.bulk.commit_group",
            "cp.async.bulk.wait_group 0",
            "fence.proxy.async",
            "ld.volatile.global.v2.b64 {%d0, %d1}, [%x2+16]",
        ],
    }
    for title, body in scenes.items():
        yield Form(title, prepare + body, ins, outs, 64)


@family
def mbarrier():
    for wait, token in (
        ("test_wait.shared", "%x0"),
        ("try_wait.shared", "%x0"),
        ("test_wait.parity.shared", "0"),
        ("try_wait.parity.shared", "0"),
        ("try_wait.acquire.cta.shared::cta", "%x0, 1000"),
    ):
        synchronise = ["mbarrier.arrive.shared.b64 %x0, [gate]", *wait_until(wait, token)]
        yield Form(
            f"mbarrier.{wait}.b64",
            shared_barrier(128) + exchange(synchronise, 127, 128),
            ["noise32"],
            ["b32"],
            128,
        )

    # One thread of each warp owns a barrier. After each step it notes whether phases of parity
    # 0 and of parity 1 count as complete.
    def stepwise(title, count, *steps, results=()):
        body = [
            ".shared .align 8 .b64 gates[2]",
            "and.b32 %r0, %t, 31",
            "setp.ne.b32 %p0, %r0, 0",
            "@%p0 exit",
            "mov.u32 %r0, gates",
            "shr.u32 %r1, %t, 2",
            "add.u32 %r0, %r0, %r1",
            f"mbarrier.init.shared.b64 [%r0], {count}",
        ]
        for n, step in enumerate(steps):
            body.append(f"mbarrier.{step}")
            body += [
                "mbarrier.test_wait.parity.shared.b64 "
                f"%d{len(results) + 2 * n + parity}, [%r0], {parity}"
                for parity in (0, 1)
            ]
        body.append("mbarrier.inval.shared.b64 [%r0]")
        return Form(f"mbarrier.{title}", body, ["b32"], [*results] + ["pred"] * 2 * len(steps), 33)

    arrive = "arrive.shared.b64 %x0, [%r0]"
    yield stepwise("arrive [two phases]", 2, arrive, arrive, arrive, arrive)
    yield stepwise("arrive [count]", 5, arrive + ", 3", arrive + ", 2", arrive + ", 5")
    yield stepwise("arrive [sink]", 1, "arrive.release.cta.shared::cta.b64 _, [%r0]")
    yield stepwise("arrive_drop", 2, "arrive_drop.shared.b64 %x0, [%r0]", arrive, arrive)
    yield stepwise(
        "pending_count",
        7,
        "arrive.noComplete.shared.b64 %x0, [%r0], 2",
        "pending_count.b64 %d0, %x0",
        arrive + ", 5",
        results=["b32"],
    )
    yield stepwise(
        "test_wait [by state]",
        2,
        arrive,
        "test_wait.shared.b64 %d0, [%r0], %x0",
        "arrive.shared.b64 %x1, [%r0]",
        "test_wait.shared.b64 %d1, [%r0], %x0",
        results=["pred"] * 2,
    )
    complete = "complete_tx.relaxed.cta.shared.b64 [%r0], 32"
    yield stepwise(
        "expect_tx", 1, "expect_tx.relaxed.cta.shared.b64 [%r0], 64", arrive, complete, complete
    )
    yield stepwise("arrive.expect_tx", 1, "arrive.expect_tx.shared.b64 %x0, [%r0], 32", complete)
