"""FSDP2 and tensor parallelism, on two gloo ranks that talk over loopback."""

import os
import subprocess
import sys
from pathlib import Path

import truegraph


def test_two_ranks_draw_their_parts_and_go_on_training(tmp_path):
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *loopback]
    interface = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    script = Path(__file__).with_name("two_ranks.py")
    subprocess.run(
        [*command, script, tmp_path], env=os.environ | interface, check=True, timeout=400
    )
    for run, collective in (("tp0", "all_reduce"), ("fsdp1", "all_gather_into_tensor")):
        assert any(collective in node.op for node in truegraph.load(tmp_path / run).nodes)
        (events,) = (tmp_path / run).iterdir()
        assert b"Shard(dim=0)" in events.read_bytes()
