"""What a new user has: the tools of env/user.yml, `tarn --help`, and Tarn's sources at a git URL."""

import functools
import os
import re
import subprocess
from pathlib import Path

from harness import ROOT, TARN

# Under the prefix of an installation.
COMPLETION_FILES = {
    "bash": "share/bash-completion/completions/tarn",
    "zsh": "share/zsh/site-functions/_tarn",
    "fish": "share/fish/vendor_completions.d/tarn.fish",
}


def tool(name):
    return Path(os.environ["TARN_TEST_USER_TOOLS"]) / name  # which ./dev sets


def output_of(*command, **options):
    """What a command that must succeed prints."""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command} ended with {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


@functools.cache
def help_of(*command):
    return output_of(TARN, *command, "--help")


def commands():
    return re.findall(r"^  (\S+)", help_of().split("SUBCOMMANDS:")[1], re.MULTILINE)


def options_of(*command):
    lines = re.findall(r"^(?:  (-\w),? *| {10})(--[\w-]+)?", help_of(*command), re.MULTILINE)
    return {name for names in lines for name in names if name}


def published(folder):
    """The URL of a new repository that holds the working tree, uncommitted changes too."""
    env = {"PATH": os.environ["PATH"]}  # no settings of the user's, such as signing
    output_of("git", "init", "--bare", folder, env=env)
    git = ["git", "--git-dir", folder, "--work-tree", ROOT, "-c", "user.name=test", "-c", "user.email="]
    output_of(*git, "add", "--all", env=env)
    output_of(*git, "commit", "--message", "The working tree", env=env)
    return folder.as_uri()
