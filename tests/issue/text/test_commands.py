import pytest

from repro_matrix.issue.text.reading import read
from repro_matrix.issue.text.report import Post, Report
from repro_matrix.issue.text.script import Script
from repro_matrix.results.observation import Failure, Observation
from repro_matrix.spec.command import parse_command
from support.reports import reading_of, verdict_of

ERROR = "\n\nValueError: too big\n"
TRAIN = "python train.py --lr 0.1"
TRACEBACK = """
Traceback (most recent call last):
  File "/home/me/work/train.py", line 9, in <module>
    main()
  File "/home/me/work/lib/loop.py", line 4, in main
    step(batch)
ValueError: too big
"""
COMMANDS = [
    (f"```\n{TRAIN}\n```", TRAIN),
    (f"```console\n$ {TRAIN}\nepoch 1\n```", TRAIN),
    (f"(rl) me@box:~/work$ {TRAIN}", TRAIN),
    (f"[me@login1 work]$ {TRAIN}", TRAIN),
    (f"root@3f2a:/work# {TRAIN}", TRAIN),
    (f"me@mac work % {TRAIN}", TRAIN),
    (f"➜  work git:(main) ✗ {TRAIN}", TRAIN),
    ("PS C:\\work> python.exe .\\tools\\train.py", "python ./tools/train.py"),
    ("(base) C:\\work>py -3 train.py", "python train.py"),
    (f"!{TRAIN}", TRAIN),
    (f"Steps:\n\n    {TRAIN}", TRAIN),
    ("```sh\npython train.py \\\n  --lr 0.1 \\\n  --name 'a b'\n```", f"{TRAIN} --name 'a b'"),
    ("$ ~/venv/bin/python3.9 -u train.py 2>&1 | tee log.txt", "python -u train.py"),
    (f"$ nohup {TRAIN} > out.log &", TRAIN),
    (f"$ uv run {TRAIN}  # the first try", TRAIN),
    ("$ ./train.py -v", "python ./train.py -v"),
    (f"```\ngit clone x\ncd x && pip install -e .\npython setup.py develop\n{TRAIN}\n```", TRAIN),
    (f"$ A=1 B='x y' {TRAIN}", f"A=1 B='x y' {TRAIN}"),
    (
        "```\nexport N=2 PATH=/opt/bin\ntorchrun --nproc_per_node $N a.py\n```",
        "N=2 torchrun --nproc_per_node 2 a.py",
    ),
    ("$ mpirun -n 2 /usr/bin/python3 a.py", "mpirun -n 2 python a.py"),
    (f"I run `{TRAIN}` and see this.", TRAIN),
    (f'After "{TRAIN}", it stops.', TRAIN),
    (f"1. Install it\n2. Run {TRAIN}.\n3. Wait", TRAIN),
    (f"I tried the following: {TRAIN} But it stops.", TRAIN),
    (f"I typed CUDA_LAUNCH_BLOCKING=1 {TRAIN} and waited", f"CUDA_LAUNCH_BLOCKING=1 {TRAIN}"),
    (
        "With mpiexec -np 4 python a/b.py --mode async but not alone",
        "mpiexec -np 4 python a/b.py --mode async",
    ),
    ("执行 python train.py 报错", "python train.py"),
    ("`python3 -m pkg.tool --help` ends in:", "python -m pkg.tool --help"),
    ("Upon running the command my-learn conf/a.yaml --id=2, it stops.", "my-learn conf/a.yaml --id=2"),
    ("Running `black --check a.txt` gives", "black --check a.txt"),
    ("```bash\npip install yolo\nyolo train epochs=1\n```", "yolo train epochs=1"),
    ("$ tensorboard", "tensorboard"),
    ("When I run `pytest tests/test_a.py::test_b -x`:", "pytest tests/test_a.py::test_b -x"),
    ("`python a.py --cpu` works fine, but `python a.py --gpu` does not.", "python a.py --gpu"),
    ("This works:\n```\npython a.py -1\n```\nThis fails:\n```\npython a.py -2\n```", "python a.py -2"),
    (f"$ {TRAIN}{ERROR}\nThen I looked:\n$ python other.py", TRAIN),
    (f"$ {TRAIN}\n$ python plot.py\n{TRACEBACK}", TRAIN),
]
NO_COMMANDS = [
    "$ pip install -U torch\n$ cd x\n$ git log\n$ nvidia-smi\n$ conda list\n$ ls -l",
    "$ python -m pip freeze\n$ python -m venv v\n$ python --version\n$ python -V\n$ python",
    '$ python -c "import torch; print(torch.__version__)"',
    "$ python -m torch.utils.collect_env\n$ python collect_env.py\n$ transformers-cli env\n$ black --version",
    "I use python 3.9 and pytest 7.1.2, with python on Linux.",
    "```\npytest 7.1.2\npython 3.9\npytest-cov 3.0\npytest == 7.1\n```",
    "pytest is slow, and the python version is old. I run into trouble.",
    "train.py\nsrc/model.py\nmain.py imports lib.py",
    "Set `batch size=3` in the form.",
    "As a workaround:\n```\npython fix.py\n```",
    "$ python 'unclosed.py",
]


@pytest.mark.parametrize(("text", "command"), COMMANDS)
def test_the_command_is_found_however_it_is_written(text, command):
    reading = reading_of(text + ERROR)
    assert (reading.command.text, reading.command_is_stated) == (command, True)


@pytest.mark.parametrize("text", NO_COMMANDS)
def test_setting_up_and_talking_are_no_commands(text):
    assert reading_of(text + ERROR).command is None


def test_a_commenters_command_is_not_the_reporters():
    posts = [Post("It breaks." + ERROR), Post("$ python mine.py", by_reporter=False)]
    assert read(Report.of("issue", posts)).command is None


def test_the_traceback_and_the_folder_are_kept():
    reading = reading_of(f"```\n$ cd work\n$ {TRAIN}{TRACEBACK}```")
    assert reading.command_folder == "work"
    assert [(frame.path, frame.line, frame.function, frame.source) for frame in reading.traceback] == [
        ("/home/me/work/train.py", 9, "<module>", "main()"),
        ("/home/me/work/lib/loop.py", 4, "main", "step(batch)"),
    ]


def test_a_command_that_is_only_guessed_proves_nothing_by_passing():
    reading = reading_of(TRACEBACK)
    assert (reading.command.text, reading.command_is_stated) == ("python train.py", False)
    assert verdict_of(reading) == "incomplete"
    assert verdict_of(reading_of(f"$ python train.py{TRACEBACK}")) == "not-reproduced"


def test_the_last_of_several_commands_proves_nothing_by_passing():
    reading = reading_of(f"```\npython prepare.py\n{TRAIN}\n```{ERROR}")
    assert (reading.command.text, verdict_of(reading)) == (TRAIN, "incomplete")


SCRIPT = "```python\nimport six\nsix.b(1)\n```\n"
READS = "```python\nimport six, sys\nsix.b(sys.argv[1])\n```\n"
TESTS = "```python\nimport six\ndef test_b():\n    six.b(1)\n```\n"


@pytest.mark.parametrize(
    ("text", "name", "command"),
    [
        (SCRIPT + "$ python bug.py", "repro.py", None),
        (READS + "$ python bug.py 3", "bug.py", "python bug.py 3"),
        (READS + "$ python /tmp/x/bug.py 3", "bug.py", "python bug.py 3"),
        (READS + "$ python ../bug.py 3", "bug.py", "python bug.py 3"),
        (SCRIPT + "$ A=1 python bug.py", "bug.py", "A=1 python bug.py"),
        (SCRIPT + "$ torchrun --nproc_per_node=2 bug.py", "bug.py", "torchrun --nproc_per_node=2 bug.py"),
        (SCRIPT + "I first saw it when I ran `my-tool --fast`.", "repro.py", None),
        ("$ A=1 python -c 'import six; six.b(1)'", "repro.py", "A=1 python repro.py"),
        (TESTS + "With `pytest -q`:", "repro.py", None),
        (TESTS + "$ pytest -W error", "test_repro.py", "pytest -W error test_repro.py"),
        (SCRIPT + "$ python train.py" + TRACEBACK, None, "python train.py"),
        ("```\nimport six\ndef main():\n    six.b(1)\n```\n$ python a.py -v", None, "python a.py -v"),
    ],
)
def test_a_script_is_the_commands_file_only_if_it_can_be(text, name, command):
    reading = reading_of(text + ERROR)
    assert (reading.script and reading.script.name, reading.command and reading.command.text) == (
        name,
        command,
    )


def test_a_script_that_may_not_be_what_failed_proves_nothing_by_passing():
    reading = reading_of(f"{SCRIPT}I ran `{TRAIN}`.{ERROR}")
    assert (reading.command, verdict_of(reading)) == (None, "incomplete")


def test_what_the_user_gives_stands_in_for_the_reports_own():
    reading = reading_of(f"$ {TRAIN}{ERROR}", command=parse_command("my-tool go"))
    assert (reading.command.text, reading.command_evidence) == ("my-tool go", "--command")
    mine = Script("import six\n", "--script", is_reporters=False)
    assert reading_of(f"$ {TRAIN}{TRACEBACK}", mine).script.code == mine.code


def test_a_command_may_give_up_with_only_a_message():
    matcher = reading_of("```\n$ my-tool --fast\nmy-tool: error: unknown option --fast\n```").failure_matcher
    failure = Failure("exit", "", status=2)
    assert matcher.matches(
        Observation("c", "r", failure, output="usage\nmy-tool: error: unknown option --fast")
    )
    assert not matcher.matches(Observation("c", "r", failure, output="my-tool: error: no such file"))
