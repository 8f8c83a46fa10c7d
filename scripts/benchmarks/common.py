# SPDX-License-Identifier: MIT
"""What the parts share."""
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FLYREC = str(ROOT / "build/flyrec")
HELPERS = ROOT / "build/helpers"


@dataclass
class Cost:
    seconds: float
    mib: float


def hold(name: str, figure: float, most: float) -> bool:
    print(f"{name:<52}{figure:7.3f}  at most {most:<5}", "met" if figure <= most else "MISSED")
    return figure <= most


def reach(name: str, figure: float, least: float) -> bool:
    print(f"{name:<52}{figure:7.1f}  at least {least:<4}", "met" if figure >= least else "MISSED")
    return figure >= least


def run_in_guest(script: list[str], folder: Path, cpus: int = 2) -> None:
    subprocess.run([ROOT / "scripts/install-packages", "test", "guest"], check=True)
    guest = subprocess.run([ROOT / "scripts/guest-run", "-t", "3600", "-c", str(cpus),
                            "\n".join(script)], cwd=folder, capture_output=True, text=True)
    if guest.returncode:
        raise SystemExit(f"bench: the guest failed:\n{guest.stdout}{guest.stderr}")
