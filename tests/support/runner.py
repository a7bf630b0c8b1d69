"""Carries out a GitHub workflow on this machine: its own `run` lines, with folders for caches and artifacts.

Each job starts from a fresh checkout at one path, as on hosted runners. It knows only what our workflows use.
"""

import fnmatch
import json
import re
import shutil
import subprocess
from pathlib import Path

import yaml

HOSTED_ONLY = "runner.environment == 'github-hosted' && '--throwaway' || ''"


def _copy(source, target):
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    elif source.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)


def pairs(path):
    return dict(line.split("=", 1) for line in path.read_text().splitlines()) if path.exists() else {}


def fill(text, known):
    return re.sub(r"\$\{\{ (.*?) \}\}", lambda found: str(known[found[1]]), str(text))


class Runner:
    def __init__(self, repository, scratch, env):
        self.repository, self.env = repository, env
        self.workspace, self.temp, self.artifacts = scratch / "work", scratch / "temp", scratch / "artifacts"
        self.caches, self._saved = [], scratch / "caches"
        self.runs, self.summary = 0, ""

    def run(self, name, inputs=None, lost=()):
        """Whether each job passed. `lost` are the shards whose runner dies."""
        workflow = yaml.safe_load((self.repository / ".github/workflows" / name).read_text())
        shutil.rmtree(self.artifacts, ignore_errors=True)
        self.runs, self.summary, passed = self.runs + 1, "", {}
        known = {"runner.temp": self.temp, "github.run_id": self.runs, "github.run_attempt": 1}
        known |= {"github.token": "job-token", HOSTED_ONLY: "--throwaway"}
        known |= {f"env.{key}": value for key, value in workflow["env"].items()}
        dispatch = workflow[True]["workflow_dispatch"] or {"inputs": {}}  # YAML 1.1 reads `on` as true
        known |= {f"inputs.{key}": (inputs or {}).get(key, "") for key in dispatch["inputs"]}
        for job_name, job in workflow["jobs"].items():
            if not all(passed.values()) and "!cancelled()" not in job.get("if", ""):
                continue
            listed = job.get("strategy", {}).get("matrix", {}).get("shard")
            shards = json.loads(fill(re.sub(r"fromJSON\((.*)\)", r"\1", listed), known)) if listed else [""]
            outcomes = []
            for number, shard in enumerate(shards):
                own = known | {"matrix.shard": shard, "strategy.job-index": number}
                outcomes.append(shard not in lost and self._job(job, workflow["env"], own))
            passed[job_name] = all(outcomes)
            known |= {
                f"needs.{job_name}.outputs.{k}": fill(v, own) for k, v in job.get("outputs", {}).items()
            }
        return passed

    def _job(self, job, env, known):
        for folder in (self.workspace, self.temp):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
        healthy = True
        for step in job["steps"]:
            if not healthy and "!cancelled()" not in step.get("if", ""):
                continue
            if "run" in step:
                healthy &= self.shell(step, env, known)
            else:
                given = {key: fill(value, known) for key, value in step.get("with", {}).items()}
                self._action(step["uses"].split("@")[0], given)
        return healthy

    def shell(self, step, env, known):
        files = {f"GITHUB_{name}": self.temp / name for name in ("OUTPUT", "STEP_SUMMARY", "ENV", "PATH")}
        for path in files.values():
            path.write_text("")
        variables = {key: fill(value, known) for key, value in (env | step.get("env", {})).items()}
        assert "${{" not in step["run"], "a value must reach the shell as a variable"
        script = step["run"].replace("--runtime docker", "--runtime local")
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script],
            cwd=self.workspace,
            env=self.env | variables | files | {"RUNNER_TEMP": self.temp},
        )
        known |= {f"steps.{step.get('id')}.outputs.{k}": v for k, v in pairs(files["GITHUB_OUTPUT"]).items()}
        self.summary += files["GITHUB_STEP_SUMMARY"].read_text()
        return done.returncode == 0

    def _action(self, name, given):
        path = self.workspace / given.get("path", "")
        match name.removeprefix("actions/"):
            case "checkout":
                _copy(self.repository, self.workspace)
            case "upload-artifact":
                _copy(path, self.artifacts / given["name"] / ("" if path.is_dir() else path.name))
            case "download-artifact":
                for artifact in self.artifacts.glob(given.get("name") or given["pattern"]):
                    _copy(artifact, path)
            case "cache/save":
                assert given["key"] not in self.caches, "GitHub never replaces a cache"
                self.caches.append(given["key"])
                _copy(path, self._saved / given["key"])
            case "cache/restore":
                for key in fnmatch.filter(self.caches, f"{given['restore-keys']}*")[-1:]:
                    _copy(self._saved / key, path)
            case _:  # ours, which has a test of its own
                assert Path(self.workspace, name, "action.yml").is_file()
