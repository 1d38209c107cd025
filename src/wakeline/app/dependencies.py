"""Builds all dependencies. Teardown mirrors the start, so a failed start unwinds."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import partial

from wakeline.agent.admission import Admission
from wakeline.agent.channels import ReportChannel, WakeChannel
from wakeline.agent.findings import Publisher
from wakeline.agent.investigator import Investigator
from wakeline.agent.providers import Providers
from wakeline.agent.runner import Runner
from wakeline.agent.tools import AgentTool
from wakeline.app.chores import running_chores
from wakeline.briefing.compose import Briefer
from wakeline.briefing.roller import Roller
from wakeline.catalog.catalog import Catalog
from wakeline.catalog.draft import Circumstances
from wakeline.catalog.entries import Project
from wakeline.catalog.keys import Keyring
from wakeline.catalog.manager import CatalogManager
from wakeline.catalog.projects import put_project
from wakeline.catalog.providers import settle_default
from wakeline.catalog.secret_key import open_vault
from wakeline.catalog.specs import DEFAULT_PROJECT, ProjectSpec
from wakeline.delivery.channel import Channel
from wakeline.delivery.composer import Composer
from wakeline.delivery.failures import FailureCount
from wakeline.delivery.mail import MailChannel
from wakeline.delivery.outbox import Outbox
from wakeline.delivery.pagerduty import PagerDutyChannel
from wakeline.delivery.slack.channels import slack_channels
from wakeline.delivery.slack.poster import Poster
from wakeline.delivery.teams import TeamsChannel
from wakeline.delivery.webhook import WebhookChannel
from wakeline.incidents.analysis import Analyst
from wakeline.incidents.grouper import Grouper
from wakeline.ingest.intake import Intake
from wakeline.ingest.poller import PollerDependencies
from wakeline.ingest.polling import Polling
from wakeline.model.access import SERVER
from wakeline.model.clock import Clock
from wakeline.model.errors import CannotStart
from wakeline.model.settings import NEEDS_CLUSTER_EXTRA, Settings
from wakeline.model.subscribers import MAIL, PAGERDUTY, TEAMS
from wakeline.net.client import Http
from wakeline.operations.context import Dependencies
from wakeline.operations.running_totals import keep_running_totals
from wakeline.operations.status import FAILURES, own_failures
from wakeline.runtime.peers import Peers
from wakeline.runtime.threads import Threads
from wakeline.runtime.workers import Workers, cancel_and_wait
from wakeline.services.atlas import Atlas
from wakeline.services.learner import Learner
from wakeline.services.tracing import Tracer
from wakeline.slack_app.jobs import SlackJobs
from wakeline.store.data_dir import DataDir
from wakeline.triggers.evaluator import Evaluator
from wakeline.upkeep.expiry import Expiry
from wakeline.upkeep.probe import LANE, PipelineProbe, ProbeChannel, with_probe
from wakeline.upkeep.running_time import RunningTime
from wakeline.upkeep.storage import Storage
from wakeline.upkeep.stores import Opener, embedded_stores
from wakeline.upkeep.watchdog import Watchdog


@asynccontextmanager
async def running_dependencies(settings: Settings, clock: Clock) -> AsyncIterator[Dependencies]:
    async with AsyncExitStack() as stack:
        deps = await _build(stack, settings, clock)
        await _start(stack, deps)
        yield deps


@asynccontextmanager
async def idle_dependencies(settings: Settings, clock: Clock) -> AsyncIterator[Dependencies]:
    """The stores can be changed, and nothing polls, judges or delivers."""
    async with AsyncExitStack() as stack:
        yield await _build(stack, settings, clock)


async def _build(stack: AsyncExitStack, settings: Settings, clock: Clock) -> Dependencies:
    # The control store is called from these threads; the default is too few on a small machine.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(16, "control"))
    data_dir = DataDir(settings.data_dir)
    stack.enter_context(data_dir.locked())
    stores = await stack.enter_async_context(_opener(settings)(data_dir, settings, clock))
    control, events, gauge, writer, health, peers, loss = stores
    http = Http(clock, allow_link_local=settings.allow_link_local)
    stack.push_async_callback(http.aclose)
    storage = Storage(gauge, control.sizes, clock)
    running_time = RunningTime(clock, control.marks)
    tracer = Tracer(events)
    briefer = stack.enter_context(closing(Briefer(events, tracer=tracer)))
    catalog_manager: CatalogManager = CatalogManager(
        control.catalog,
        open_vault(control.catalog, data_dir, settings, clock.now()),
        peers,
        lambda: Circumstances(
            now=clock.now(),
            head=writer.head,
            has_events=lambda source: source in writer.totals,
            check_subscriber=outbox.check_subscriber,
            guard=http.guard,
            allow_private_subscribers=settings.allow_private_subscribers,
            obstacle=providers.obstacle,
            has_slack_token=bool(settings.slack_bot_token),
            has_smtp=settings.smtp is not None,
            seen_services=lambda project: services.map_of(project).names,
        ),
    )

    def catalog() -> Catalog:
        return catalog_manager.current

    services = Atlas(catalog, control.service_maps, peers)
    learner = stack.enter_context(closing(Learner(services, catalog, events, writer)))
    providers = Providers(settings.agents, catalog)
    publisher = Publisher(catalog_manager, writer, events.reads)
    admission = Admission(catalog, providers, control, clock, settings.agents.daily_cap)
    runner = Runner(
        control, catalog, admission, publisher, clock, peers, settings.agents.concurrency
    )
    channels: dict[str, Channel] = {
        "webhook": WebhookChannel(http, clock),
        PAGERDUTY: PagerDutyChannel(http, control, settings.public_url),
        TEAMS: TeamsChannel(http, settings.public_url),
        MAIL: MailChannel(settings, http.guard),
        LANE.channel: ProbeChannel(),
        "agent": WakeChannel(runner, catalog, clock),
        "report": ReportChannel(control.runs, catalog, http),
        **slack_channels(Poster(settings, catalog, control, http, clock), catalog),
    }
    outbox = Outbox(control, channels, clock, running_time.ago, peers)
    outbox.own_lanes[LANE.name] = LANE
    composer = Composer(
        control, briefer, lambda: with_probe(catalog()), services, clock, peers, outbox.notice
    )
    evaluator = Evaluator(clock, writer, events, control, services, peers, composer.notice)
    grouper = Grouper(
        clock,
        writer,
        control,
        Analyst(events, tracer=tracer),
        services,
        peers,
        evaluator.change_episodes,
        composer.notice,
    )
    probe = PipelineProbe(clock, writer, events, control, catalog, evaluator, grouper, composer)
    openid = None
    if settings.oidc:
        from wakeline.signin.provider import OpenIdProvider  # it would slow every start

        openid = OpenIdProvider(settings.oidc, http, clock)
    return Dependencies(
        settings=settings,
        clock=clock,
        started_at=clock.now(),
        data_dir=data_dir,
        peers=peers,
        events=events,
        control=control,
        readers=stack.enter_context(closing(Threads("readers", 3, give_way=True))),
        copier=stack.enter_context(closing(Threads("copier", 1))),
        importing=asyncio.Lock(),
        http=http,
        catalog_manager=catalog_manager,
        keyring=Keyring(control.keys, settings, clock, peers, lambda: catalog_manager.current),
        openid=openid,
        storage=storage,
        loss=loss,
        running_time=running_time,
        expiry=Expiry(writer, events.log, control, health, storage, running_time, catalog),
        writer=writer,
        intake=stack.enter_context(closing(Intake(clock, http, settings.queue_bytes))),
        health=health,
        polling=Polling(
            PollerDependencies(clock, http, writer, events, control.sources, health), peers
        ),
        services=services,
        learner=learner,
        evaluator=evaluator,
        grouper=grouper,
        briefer=briefer,
        roller=stack.enter_context(closing(Roller(events, tracer, settings.memory_limit))),
        composer=composer,
        outbox=outbox,
        failed_deliveries=FailureCount(control.failed_deliveries),
        publisher=publisher,
        providers=providers,
        runner=runner,
        watchdog=Watchdog(probe, http, settings.heartbeat_url),
        running_totals=Workers("metrics", clock, peers),
        slack_jobs=Workers("Slack job", clock, peers),
        chores=Workers("chore", clock, Peers()),
        shared_chores=Workers("chore", clock, peers),
    )


def _opener(settings: Settings) -> Opener:
    if not settings.control_url:
        return embedded_stores
    try:
        from wakeline.cluster.stores import cluster_stores
    except ModuleNotFoundError:
        raise CannotStart(NEEDS_CLUSTER_EXTRA) from None
    return cluster_stores


async def _start(stack: AsyncExitStack, deps: Dependencies) -> None:
    """From the far end of the pipeline back, so that each stage finds the next one running."""
    catalog_manager = deps.catalog_manager
    if DEFAULT_PROJECT not in catalog_manager.current.all(Project):
        await catalog_manager.change(
            SERVER, lambda draft: put_project(draft, ProjectSpec(name=DEFAULT_PROJECT))
        )
    await catalog_manager.change(SERVER, lambda draft: settle_default(draft, deps.settings.agents))
    await stack.enter_async_context(running_chores(deps))
    await deps.failed_deliveries.refresh()
    stack.push_async_callback(deps.outbox.workers.stop)
    await catalog_manager.follow(deps.outbox.follow)
    stack.push_async_callback(deps.runner.workers.stop)
    await deps.runner.start(_investigator(deps), deps.outbox.notice)
    stack.push_async_callback(deps.composer.stop)
    await deps.composer.start()
    deps.peers.on_failover.append(deps.composer.start)
    stack.push_async_callback(deps.evaluator.stop)
    await catalog_manager.follow(deps.evaluator.follow)
    stack.push_async_callback(deps.grouper.stop)
    await catalog_manager.follow(deps.grouper.follow)
    stack.push_async_callback(deps.polling.workers.stop)
    await catalog_manager.follow(deps.polling.follow)
    stack.push_async_callback(deps.slack_jobs.stop)
    await catalog_manager.follow(SlackJobs(deps).follow)
    stack.push_async_callback(deps.running_totals.stop)
    await keep_running_totals(deps)
    deps.peers.reporters[FAILURES] = partial(own_failures, deps)
    stack.enter_context(deps.peers.at_work())
    stack.push_async_callback(cancel_and_wait, asyncio.create_task(deps.watchdog.run()))


def _investigator(deps: Dependencies) -> Investigator:
    def toolbox(project: str | None) -> list[AgentTool]:
        from wakeline.tools.for_agent import agent_tools  # it would slow every start

        return agent_tools(deps, project)

    return Investigator(
        deps.settings.agents,
        lambda: deps.catalog_manager.current,
        deps.providers,
        deps.control,
        deps.events.reads,
        deps.http,
        toolbox,
    )
