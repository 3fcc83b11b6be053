"""Run a command against a throwaway SLURM cluster of one node, on a private network that has only loopback.

As root: unshare --net --mount python one_node_slurm.py COMMAND...
"""

import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("The cluster did not start.")
        time.sleep(0.3)


def configuration(folder):
    host = socket.gethostname().partition(".")[0]
    settings = {
        "ClusterName": "test",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "SlurmUser": "root",
        "AuthInfo": f"socket={folder}/socket",
        "StateSaveLocation": folder,
        "SlurmdSpoolDir": folder,
        "SlurmctldPidFile": folder / "controller.pid",
        "SlurmdPidFile": folder / "node.pid",
        "SlurmdParameters": "config_overrides",  # the node may claim more than the machine has
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/none",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_Core_Memory",
        "MailProg": "/bin/true",
        "MinJobAge": 900,
        "JobCompType": "jobcomp/filetxt",
        "JobCompLoc": Path("slurm_jobs.txt").absolute(),
        "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=32000",
        "PartitionName": "all Nodes=ALL Default=YES State=UP",
    }
    return "".join(f"{key}={value}\n" for key, value in settings.items())


def main(command):
    if output_of("ip", "-brief", "link", "show", "up"):
        sys.exit(__doc__)
    with ExitStack() as stack:

        def daemon(*words):
            process = stack.enter_context(subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
            stack.callback(process.terminate)

        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        (folder / "slurm.conf").write_text(configuration(folder))
        for step in (
            ["ip", "link", "set", "lo", "up"],
            ["ip", "address", "add", "127.0.0.2/8", "dev", "lo"],  # name lookups want a second address
            ["mount", "--bind", folder, "/etc/slurm"],  # a job's own srun looks nowhere else
            ["mungekey", "--create", f"--keyfile={folder}/key"],
        ):
            subprocess.run(step, check=True)
        files = [f"--{name}-file={folder}/{name}" for name in ("key", "pid", "seed")]
        daemon("munged", "--foreground", f"--socket={folder}/socket", *files)
        wait_until((folder / "socket").exists)
        daemon("slurmctld", "-D")
        daemon("slurmd", "-D")
        wait_until(lambda: output_of("sinfo", "--noheader", "--format=%t") == "idle")
        return subprocess.run(command).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
