"""The emulated machine. It needs no KVM, and whatever it writes to its disk is forgotten."""

import io
import subprocess
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from tools.lab.programs import program

from .disk import Disk
from .network import GUEST, NETWORK

_KERNEL_OPTIONS = (
    "root=/dev/nvme0n1 rw rootwait console=ttyS0 quiet panic=-1 mitigations=off net.ifnames=0",
    "init=/lib/systemd/systemd systemd.unit=seed.service systemd.journald.forward_to_console=1",
)


class Guest:
    def __init__(
        self, disk: Disk, folder: Path, files: Mapping[str, str], outward: Mapping[str, int], inward: Sequence[int]
    ) -> None:
        """Starts it with `files` added, and does not wait.

        `outward` has the loopback port for each address that the guest can reach. `inward` lists the guest's ports
        that appear on loopback.
        """
        self._console = folder / "console.log"
        _write_archive(folder / "seed.tar", files)
        network = [f"user,id=net,restrict=on,ipv6=off,net={NETWORK}"]
        # Without a command, QEMU would put all of the guest's connections into one.
        socat = program("socat")
        network += [
            f"guestfwd=tcp:{to}-cmd:{socat} -lf/dev/null - TCP:127.0.0.1:{port}" for to, port in outward.items()
        ]
        network += [f"hostfwd=tcp:127.0.0.1:{port}-{GUEST}:{port}" for port in inward]

        command: list[str | Path] = [program("qemu-system-x86_64"), "-accel", "tcg", "-smp", "2", "-m", "2G"]
        command += ["-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio"]
        command += ["-kernel", disk.kernel, "-append", " ".join(_KERNEL_OPTIONS)]
        command += ["-netdev", ",".join(network), "-device", "virtio-net-pci,netdev=net,romfile="]
        command += ["-device", "nvme,serial=disks"]
        for number, file in enumerate((disk.image, folder / "seed.tar"), start=1):
            command += ["-drive", f"id=disk{number},file={file},format=raw,if=none,snapshot=on"]
            command += ["-device", f"nvme-ns,drive=disk{number},nsid={number}"]
        with self._console.open("wb") as log:
            self._qemu = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def is_running(self) -> bool:
        return self._qemu.poll() is None

    def console(self, lines: int = 30) -> str:
        """The end of the guest's journal, and of QEMU's own messages."""
        return "\n".join(self._console.read_text(errors="replace").splitlines()[-lines:])

    def close(self) -> None:
        self._qemu.kill()
        self._qemu.wait()


def _write_archive(path: Path, files: Mapping[str, str]) -> None:
    with tarfile.open(path, "w") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name.lstrip("/"))
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
