"""`tfbell drift --recursive` beside a shell loop over `terraform plan`, in interleaved rounds."""

import os
import pathlib
import re
import statistics
import subprocess
import tempfile
import time

ROOT = pathlib.Path(__file__).resolve().parents[2]
TFBELL = pathlib.Path(os.environ.get("TFBELL_RELEASE_BINARY", ROOT / "build/tfbell")).resolve()
FOLDERS, DRIFTED = 50, 5
CODE = 'resource "terraform_data" "a" {\n  count = 3\n  input = "%s"\n}\n'
LOOP = ('for folder in live/*/; do terraform -chdir="$folder" plan -input=false -lock=false '
        '-detailed-exitcode; [ $? != 1 ] || exit 1; done')
DRIFT = [TFBELL, "drift", "--recursive", "live", "--jobs", "2"]


def own_memory(pid: int) -> float:
    """In MiB: the resident set of the process, and what its forks do not share with it."""
    def kilobytes(process: object, fields: str) -> int:
        text = pathlib.Path(f"/proc/{process}/smaps_rollup").read_text()
        return sum(map(int, re.findall(rf"(?m)^(?:{fields}):\s*(\d+)", text)))

    try:
        forks = pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        private = sum(kilobytes(fork, "Private_Clean|Private_Dirty") for fork in forks)
        return (kilobytes(pid, "Rss") + private) / 1024
    except OSError:
        return 0


def main(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as home:
        pathlib.Path(home, "cli.tfrc").touch()
        place = {"cwd": home, "stdout": subprocess.DEVNULL, "env": {
            "PATH": f"{ROOT}/.dev/tools/bin:/usr/bin:/bin", "HOME": home, "CHECKPOINT_DISABLE": "1",
            "TF_CLI_CONFIG_FILE": f"{home}/cli.tfrc"}}
        for number in range(FOLDERS):
            code = pathlib.Path(home, f"live/{number}/main.tf")
            code.parent.mkdir(parents=True)
            code.write_text(CODE % "applied")
            subprocess.run(["terraform", f"-chdir={code.parent}", "apply", "-auto-approve"],
                           check=True, **place)
            code.write_text(CODE % ("edited" if number < DRIFTED else "applied"))

        def seconds(command: list, status: int) -> tuple[float, float]:
            """On the clock, and of CPU."""
            start, used = time.monotonic(), sum(os.times()[2:4])
            assert subprocess.run(command, **place).returncode == status
            return time.monotonic() - start, sum(os.times()[2:4]) - used

        print("| Shell loop, s (CPU) | tfbell, s (CPU) | Ratio | Load |\n|--:|--:|--:|--:|")
        ratios = []
        for _ in range(rounds):
            loop, ours = seconds(["sh", "-c", LOOP], 0), seconds(DRIFT, 2)
            ratios.append(ours[0] / loop[0])
            print(f"| {loop[0]:.1f} ({loop[1]:.1f}) | {ours[0]:.1f} ({ours[1]:.1f}) "
                  f"| {ratios[-1]:.2f} | {os.getloadavg()[0]:.1f} |", flush=True)

        peak = 0.0
        with subprocess.Popen(DRIFT, **place) as process:
            while process.poll() is None:
                peak = max(peak, own_memory(process.pid))
                time.sleep(0.02)
        print(f"\nMedian ratio {statistics.median(ratios):.2f}; tfbell's own memory {peak:.1f} MiB")


if __name__ == "__main__":
    main(rounds=3)
