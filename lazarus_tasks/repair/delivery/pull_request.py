"""A verified fix becomes a branch and one pull request."""

from dataclasses import dataclass

from lazarus_tasks.model.base import LazarusError
from lazarus_tasks.repair import git, journal
from lazarus_tasks.repair.delivery import edge_cases, wording
from lazarus_tasks.repair.git import branch, github
from lazarus_tasks.repair.patch.trial import Fix
from lazarus_tasks.repair.run.project import Project
from lazarus_tasks.repair.run.report import Report
from lazarus_tasks.repair.run.script import slug


@dataclass(frozen=True)
class Delivery:
    project: Project
    report: Report
    fault: str
    # False for `--no-pr`: the branch stays on this machine.
    publish: bool

    @property
    def branch(self) -> str:
        prefix = self.project.settings.git.branch_prefix
        joint = "" if prefix.endswith(("/", "-")) else "-"
        return f"{prefix}{joint}{slug(self.report.script.name)}-{self.fault}"

    @property
    def _repo(self) -> github.Repo:
        return github.Repo(self.project.root, self.project.settings.git.remote)

    @property
    def _online(self) -> bool:
        settings = self.project.settings.git
        wanted = self.publish and settings.create_pr
        return wanted and bool(git.ask(self.project.root, "remote", "get-url", settings.remote))

    def waiting(self) -> str | None:
        """Why no new fix should be made, if a pull request has this fault already."""
        root = self.project.root
        found = self._pull_request() if self._online else None
        if found is None:
            return None
        tip = git.commit_of(root, f"refs/heads/{self.branch}")
        if found.state == "OPEN":
            words = f"its fix already waits in {found.url}"
            if tip and self.project.settings.git.auto_merge:
                words += self._merge(found.url, tip, 0)
        elif found.state == "MERGED" and not git.has_merged(root, found.merge_commit or "HEAD"):
            words = f"its fix was merged in {found.url}; pull it"
        elif found.state == "CLOSED" and self._still_there():
            words = (
                f"its fix was turned down in {found.url}; "
                f"to get another, delete the branch {self.branch} here and on the remote"
            )
        else:
            return None
        self.report.branch, self.report.pr_url = self.branch, found.url
        return words

    def deliver(self, fix: Fix, strategy: str, proof: str) -> str:
        """Says where the fix is. Raises LazarusError if it did not get as far as it should."""
        root, settings, report = self.project.root, self.project.settings.git, self.report
        page = edge_cases.page_for(self.project, report, strategy, fix.explanation)
        patch = [*fix.patch, *([page] if page and not page.name.startswith("/") else [])]
        bases = branch.bases(root, settings.remote)[0 if self._online else -1 :]
        trees = ((base, branch.tree_with(root, base, patch)) for base in bases)
        base, tree = next((pair for pair in trees if pair[1]), (bases[0], None))
        if tree is None:
            raise LazarusError("it rests on work that is not committed")
        words = wording.compose(self.project, report, fix, proof)
        made = branch.commit(root, self.branch, base, tree, words.commit, self.fault)
        report.branch = self.branch
        where = f"is on the branch {self.branch}"
        if not self._online:
            return where
        if base.branch is None:
            return f"{where}, not pushed, since it rests on commits that {settings.remote} lacks"
        made = branch.push(root, settings.remote, self.branch, made)
        try:
            if not github.available():
                raise LazarusError("gh is not installed")
            report.pr_url = github.create(
                self._repo,
                self.branch,
                base.branch,
                words.title,
                words.body,
                draft=settings.draft_pr,
            )
        except LazarusError as error:
            return f"{where} on {settings.remote}, but has no pull request: {error}"
        if not settings.auto_merge:
            return f"waits in {report.pr_url}"
        patience = settings.checks_timeout.total_seconds()
        return f"is in {report.pr_url}{self._merge(report.pr_url, made, patience)}"

    def _merge(self, url: str, commit: str, seconds: float) -> str:
        settings = self.project.settings.git
        if settings.draft_pr:
            return "; a draft is not merged"
        try:
            return f"; {github.merge_when_green(self._repo, url, commit, settings, seconds)}"
        except LazarusError as error:
            return f"; it was not merged: {error}"

    def _still_there(self) -> bool:
        remote = self.project.settings.git.remote
        refs = (f"refs/heads/{self.branch}", f"refs/remotes/{remote}/{self.branch}")
        return any(git.commit_of(self.project.root, ref) for ref in refs)

    def _pull_request(self) -> github.PullRequest | None:
        """When GitHub cannot be asked, the journal's last word stands."""
        try:
            if github.available():
                return github.latest(self._repo, self.branch)
        except LazarusError as error:
            self.report.note(f"pull requests could not be listed: {error}")
        runs = journal.recent(self.project.settings, 200, self.report.script.name)
        urls = (run["pr_url"] for run in runs if run.get("branch") == self.branch)
        url = next(filter(None, urls), None)
        return github.PullRequest(url, "OPEN") if url and self._still_there() else None
