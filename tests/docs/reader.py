"""Types a page's commands into a shell, as its reader would."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.waiting import eventually

ROOT = Path(__file__).parents[2]

_COMMAND = re.compile(r"^(?:.*<<'END'\n(?s:.*?)\nEND|.+)$", re.MULTILINE)
_CHANGES_THE_SHELL = re.compile(r"(export|source) ")
_NEEDS_ITS_OWN_TERMINAL = re.compile(r"expert-pool (?!.*--until-idle)(run|tail|send --follow)")


def commands_by_section(page):
    """The commands in a page's `sh` blocks. Those before the first heading go under ""."""
    parts = re.split(r"^## (.+)\n", (ROOT / page).read_text(), flags=re.MULTILINE)
    blocks = (re.findall(r"^```sh\n(.*?)^```", part, re.MULTILINE | re.DOTALL) for part in parts[::2])
    commands = (_COMMAND.findall("".join(some)) for some in blocks)
    return {heading: some for heading, some in zip(["", *parts[1::2]], commands, strict=True) if some}


class Reader:
    """Works in a stand-in for a clone, whose .venv leads to the packages that are installed already."""

    def __init__(self, folder, page, replacing=None, **variables):
        self.unread = commands_by_section(page)
        self._folder = folder
        self._replacing = replacing or {}
        self._shell_state = []
        usual = {name: value for name, value in os.environ.items() if not name.startswith("EXPERT_POOL_")}
        self._environment = usual | variables

        for name in ("Makefile", "pyproject.toml"):
            shutil.copy(ROOT / name, folder)
        (folder / "producers").symlink_to(ROOT / "producers")
        programs = folder / ".venv" / "bin"
        programs.mkdir(parents=True)
        (programs / "expert-pool").symlink_to(Path(sys.executable).with_name("expert-pool"))
        (programs / "pip").symlink_to(shutil.which("true"))
        (programs / "activate").write_text(f'PATH="{programs}:$PATH"\n')

    def type(self, command):
        """What the command printed. It must succeed."""
        with self._start(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            output, errors = process.communicate()
        assert process.returncode == 0, f"{command}\n{output}{errors}"
        if _CHANGES_THE_SHELL.match(command):
            self._shell_state.append(command)
        return output

    def follow(self, heading):
        with self.following(heading) as printed:
            return printed()

    @contextmanager
    def following(self, heading):
        """Yields a function that gives all output so far. Commands that are still running then get Ctrl-C."""
        outputs, terminals = [], []
        with ExitStack() as stack:
            for command in self.unread.pop(heading):
                if _NEEDS_ITS_OWN_TERMINAL.match(command):
                    terminals.append(stack.enter_context(self._in_a_terminal(command)))
                else:
                    outputs.append(self.type(command))
            yield lambda: "".join(outputs + [terminal.read_text() for terminal in terminals])

    @contextmanager
    def _in_a_terminal(self, command):
        screen = self._folder / f"{command.split()[1]}.screen"
        with (
            screen.open("w") as file,
            self._start(f"exec {command}", stdout=file, stderr=subprocess.STDOUT) as process,
        ):
            try:
                if "--spamd" in command:
                    eventually(lambda: process.poll() is not None or "is listening" in screen.read_text())
                yield screen
                assert process.poll() is None, screen.read_text()
                process.send_signal(signal.SIGINT)
                assert process.wait() == 0, screen.read_text()
            finally:
                process.kill()

    def _start(self, command, **streams):
        script = "\n".join([*self._shell_state, command])
        for theirs, ours in self._replacing.items():
            script = script.replace(theirs, str(ours))
        words = ["bash", "-e", "-o", "pipefail", "-c", script]
        return subprocess.Popen(
            words, cwd=self._folder, env=self._environment, stdin=subprocess.DEVNULL, text=True, **streams
        )
