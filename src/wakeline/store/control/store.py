"""The control store, as the rest of Wakeline sees it. Every call blocks, so use a thread."""

from pathlib import Path

from wakeline.store.control.alert_changes import AlertChangeRows
from wakeline.store.control.audit import AuditRows
from wakeline.store.control.catalog import CatalogRows
from wakeline.store.control.database import ControlDatabase
from wakeline.store.control.episodes import EpisodeRows
from wakeline.store.control.failed_deliveries import FailedDeliveryRows
from wakeline.store.control.firings import FiringRows
from wakeline.store.control.health_problems import HealthProblemRows
from wakeline.store.control.history import HistoryRows
from wakeline.store.control.incident_runs import IncidentRunRows
from wakeline.store.control.incidents import IncidentRows
from wakeline.store.control.keys import KeyRows
from wakeline.store.control.marks import MarkRows
from wakeline.store.control.outbox import OutboxRows
from wakeline.store.control.records import RecordRows
from wakeline.store.control.reports import ReportRows
from wakeline.store.control.run_queue import RunQueue
from wakeline.store.control.runs import RunRows
from wakeline.store.control.service_maps import ServiceMapRows
from wakeline.store.control.sessions import SessionRows
from wakeline.store.control.sizes import SizeRows
from wakeline.store.control.slack import SlackThreads
from wakeline.store.control.slack_requests import SlackRequestRows
from wakeline.store.control.sources import SourceRows
from wakeline.store.control.sqlite import SqliteDatabase
from wakeline.store.control.times import TimeRows
from wakeline.store.control.triggers import TriggerRows


class ControlStore:
    def __init__(self, place: Path | ControlDatabase) -> None:
        self._database = SqliteDatabase(place) if isinstance(place, Path) else place
        self.copy_to = self._database.copy_to
        self.audit = AuditRows(self._database)
        self.catalog = CatalogRows(self._database)
        self.history = HistoryRows(self._database)
        self.sizes = SizeRows(self._database)
        self.marks = MarkRows(self._database)
        self.times = TimeRows(self._database)
        self.keys = KeyRows(self._database)
        self.sessions = SessionRows(self._database)
        self.sources = SourceRows(self._database)
        self.service_maps = ServiceMapRows(self._database)
        self.triggers = TriggerRows(self._database)
        self.episodes = EpisodeRows(self._database)
        self.alert_changes = AlertChangeRows(self._database)
        self.incidents = IncidentRows(self._database)
        self.records = RecordRows(self._database)
        self.incident_runs = IncidentRunRows(self._database)
        self.reports = ReportRows(self._database)
        self.firings = FiringRows(self._database)
        self.outbox = OutboxRows(self._database)
        self.failed_deliveries = FailedDeliveryRows(self._database)
        self.slack_threads = SlackThreads(self._database)
        self.slack_requests = SlackRequestRows(self._database)
        self.health_problems = HealthProblemRows(self._database)
        self.runs = RunRows(self._database)
        self.run_queue = RunQueue(self._database)

    @property
    def damage(self) -> str | None:
        return self._database.damage

    def close(self) -> None:
        self._database.close()
