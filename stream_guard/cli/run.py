"""`stream-guard run`: the sidecar."""

import gc
import signal
from dataclasses import replace
from typing import Annotated

import structlog

from stream_guard.cli import options as common
from stream_guard.cli.connection_flags import connection_flags
from stream_guard.cli.options import setting
from stream_guard.cli.output import complain, exit_now
from stream_guard.contract import parse_span
from stream_guard.contract_file import load_contracts
from stream_guard.errors import StreamGuardError, UsageError
from stream_guard.kafka.settings import KafkaSettings
from stream_guard.lineage.openlineage import reporting
from stream_guard.monitoring import LogLevel, LogStyle, Monitoring, configure_logs, serve
from stream_guard.pipeline.loop import ShutdownOverdue, Sidecar
from stream_guard.pipeline.options import Delivery, RunOptions
from stream_guard.pipeline.reload import Reloader
from stream_guard.registry.connect import connect, settings_from_environment

log = structlog.get_logger()


def command(
    contract: common.ContractPath,
    bootstrap_servers: common.BootstrapServers = None,
    registry_url: common.RegistryUrl = None,
    kafka_config: common.KafkaConfig = None,
    properties: common.KafkaProperties = None,
    group: common.Group = common.DEFAULT_GROUP,
    delivery: Annotated[
        Delivery, setting("--delivery", "at-least-once is for brokers without transactions.")
    ] = Delivery.EXACTLY_ONCE,
    instance_id: Annotated[
        str | None,
        setting(
            "--instance-id",
            "Ends the transactional id. Use a name that is this process's alone and survives a restart, "
            "such as a StatefulSet pod's. Default: a random one.",
        ),
    ] = None,
    create_topics: Annotated[bool, setting("--create-topics", "Create the topics that are missing.")] = False,
    skip_lost_offsets: Annotated[
        bool,
        setting(
            "--skip-lost-offsets", "If retention has deleted unread records, go on from the earliest left."
        ),
    ] = False,
    from_beginning: Annotated[
        bool,
        setting(
            "--from-beginning",
            "If the group has no offsets, forward all that the raw topic holds, even again.",
        ),
    ] = False,
    keep_going: Annotated[
        bool, setting("--keep-going", "Retry a contract that must stop, and let the others go on.")
    ] = False,
    reload: Annotated[
        bool, setting("--reload", "Follow changes to the contract files; SIGHUP looks at once.")
    ] = False,
    memory_budget: Annotated[
        int,
        setting(
            "--memory-budget", "For the records on their way through all contracts.", metavar="MIB", min=1
        ),
    ] = RunOptions.memory_budget // 2**20,
    shutdown_timeout: Annotated[
        str, setting("--shutdown-timeout", "How long to finish the batch after SIGTERM.", metavar="SPAN")
    ] = "25s",
    http_host: common.HttpHost = "0.0.0.0",
    http_port: common.HttpPort = 9464,
    openlineage_url: Annotated[
        str | None, setting("--openlineage-url", "Send OpenLineage events here. Default: OPENLINEAGE_URL.")
    ] = None,
    log_level: Annotated[LogLevel, setting("--log-level", "The least that is logged.")] = LogLevel.INFO,
    log_format: Annotated[LogStyle, setting("--log-format", "auto is JSON off a terminal.")] = LogStyle.AUTO,
) -> None:
    """Guard the raw topic: valid records go to the clean topic, the others become dead letters.

    SIGTERM finishes the batch and leaves the group. SIGUSR1 ends a pause that `pause_when` began.
    """
    configure_logs(log_level, log_format)
    if not group.strip():
        raise UsageError("--group is empty; name a consumer group, or leave the flag out")
    options = RunOptions(
        group,
        delivery,
        instance_id,
        create_topics,
        skip_lost_offsets,
        _seconds(shutdown_timeout),
        from_beginning,
        keep_going,
        memory_budget * 2**20,
    )
    reloader = Reloader(contract) if reload else None
    contracts = reloader.first(keep_going) if reloader else load_contracts(contract)
    settings = KafkaSettings.load(bootstrap_servers, kafka_config, properties)
    monitoring, registry = Monitoring(), None
    monitoring.connection = connection_flags(bootstrap_servers, kafka_config, properties, registry_url, group)
    if registry_url:
        registry = connect(
            replace(settings_from_environment(registry_url), on_call=monitoring.registry_called)
        )
    try:
        with reporting(openlineage_url, settings.servers) as reporter:
            sidecar = Sidecar(contracts, settings, options, monitoring, registry, reporter, reloader)
            _obey_signals(sidecar, reload)
            with serve(monitoring, http_host, http_port):
                _run(sidecar)
    except ShutdownOverdue as error:
        complain(str(error))
        # Even inside another program, whose orderly exit would wait for the same brokers again.
        exit_now(error.exit_code)


def _obey_signals(sidecar: Sidecar, reload: bool) -> None:
    if reload:
        signal.signal(signal.SIGHUP, lambda *_: sidecar.reload())
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sidecar.stop())
    signal.signal(signal.SIGUSR1, lambda *_: sidecar.resume())


def _run(sidecar: Sidecar) -> None:
    # What is loaded by now stays for good, and the collector would scan it in vain.
    gc.freeze()
    try:
        sidecar.run()
    except StreamGuardError:
        raise
    except Exception as error:
        # Logged without its message, which could quote a payload.
        log.exception("internal error")
        raise StreamGuardError(
            f"stopped by a fault in stream-guard ({type(error).__name__}); nothing is lost: please report it"
        ) from None
    log.info("stopped")


def _seconds(span: str) -> float:
    try:
        return parse_span(f"{span}s" if span[-1:].isdigit() else span).total_seconds()
    except ValueError as error:
        raise UsageError(f"--shutdown-timeout: {error}") from None
