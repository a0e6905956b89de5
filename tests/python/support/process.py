import subprocess
import sys
import textwrap


def run_python(source):
    """Runs it in a new interpreter, which must exit cleanly. Returns what it printed."""
    command = [sys.executable, "-c", textwrap.dedent(source)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout
