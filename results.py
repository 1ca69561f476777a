"""The types of the commands' results. `logscan` gives each by its name, and loads this on first use."""

from .alerts.results import WatchedEvent as WatchedEvent
from .alerts.results import WatchPass as WatchPass
from .analysis.changepoints.changes import Change as Change
from .analysis.changepoints.search import FoundChanges as FoundChanges
from .analysis.flakiness import FlakySeries as FlakySeries
from .analysis.gates.comparison import Comparison as Comparison
from .analysis.gates.judgement import Judgement as Judgement
from .analysis.stats import SeriesStats as SeriesStats
from .analysis.thresholds.advice import Advice as Advice
from .commands.backfill import BackfilledCommit as BackfilledCommit
from .commands.export import Exported as Exported
from .commands.init.results import Initialised as Initialised
from .commands.report import Report as Report
from .core.records import Measurement as Measurement
from .core.results import Results as Results
from .reports.demonstration import Demonstration as Demonstration
from .rerun.bisection.results import Bisection as Bisection
from .rerun.pytorch.environments.cache import CachedEnvironment as CachedEnvironment
from .rerun.results import Rerun as Rerun
from .rerun.results import RerunPlan as RerunPlan
from .rerun.suites import SuiteRerun as SuiteRerun
from .store.ingest.discovery import Discovered as Discovered
from .store.ingest.summary import Collected as Collected
from .store.stored_job import StoredJob as StoredJob
