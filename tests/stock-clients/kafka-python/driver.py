"""Obeys the orders in the README with kafka-python."""

import logging
import os
import sys
import threading
import traceback
from collections.abc import Iterable
from importlib import import_module
from typing import Any

# The library has no type annotations.
kafka: Any = import_module("kafka")

ASSIGNORS = {
    "range": ("range", "RangePartitionAssignor"),
    "roundrobin": ("roundrobin", "RoundRobinPartitionAssignor"),
    "sticky": ("sticky.sticky_assignor", "StickyPartitionAssignor"),
    "cooperative-sticky": ("cooperative_sticky", "CooperativeStickyAssignor"),
}


def event(text: str) -> None:
    os.write(sys.stdout.fileno(), f"event: {text}\n".encode())


def finish_joins_in_one_poll(consumer: Any) -> None:
    """The library mishandles a join that outlasts a poll, with Apache Kafka too.

    If the answer comes between two polls, it is dropped and the member joins again,
    which from a leader rebalances the group. If new topics or partitions caused the
    join, it is never finished.
    """
    coordinator = consumer._coordinator
    join = coordinator.ensure_active_group
    coordinator.ensure_active_group = lambda timeout_ms: join(timeout_ms=None)


class Member(kafka.ConsumerRebalanceListener):  # type: ignore[misc]
    """A consumer that polls on a thread of its own."""

    def __init__(
        self,
        bootstrap: str,
        name: str,
        group: str,
        topic: str,
        assignor: str,
        instance: str | None = None,
    ) -> None:
        module, strategy = ASSIGNORS[assignor]
        self.name = name
        self.consumer = kafka.KafkaConsumer(
            bootstrap_servers=bootstrap,
            client_id=name,
            group_id=group,
            group_instance_id=instance,
            partition_assignment_strategy=[
                getattr(
                    import_module(f"kafka.coordinator.assignors.{module}"), strategy
                )
            ],
            isolation_level="read_committed",
            auto_offset_reset="earliest",
            auto_commit_interval_ms=100,
            heartbeat_interval_ms=100,
            fetch_max_wait_ms=100,
            metadata_max_age_ms=300,
        )
        finish_joins_in_one_poll(self.consumer)
        if topic.startswith("^"):
            self.consumer.subscribe(pattern=topic, listener=self)
        else:
            self.consumer.subscribe([topic], listener=self)
        self.closing = False
        self.thread = threading.Thread(target=self.poll, daemon=True)
        self.thread.start()

    def poll(self) -> None:
        try:
            while not self.closing:
                for records in self.consumer.poll(timeout_ms=50).values():
                    for record in records:
                        event(f"record {self.name} {record.value.decode()}")
        except kafka.errors.KafkaError:
            traceback.print_exc()
            os._exit(1)

    def close(self) -> None:
        self.closing = True
        self.thread.join()
        held = self.consumer.assignment()
        self.consumer.commit()
        # The library does not tell the listener about this.
        self.on_partitions_revoked(held)
        self.consumer.close()

    def on_partitions_assigned(self, assigned: Iterable[tuple[str, int]]) -> None:
        for topic, partition in assigned:
            event(f"assigned {self.name} {topic}-{partition}")

    def on_partitions_revoked(self, revoked: Iterable[tuple[str, int]]) -> None:
        for topic, partition in revoked:
            event(f"revoked {self.name} {topic}-{partition}")


class Driver:
    def __init__(self, bootstrap: str) -> None:
        self.bootstrap = bootstrap
        self.producers: dict[str, Any] = {}
        self.members: dict[str, Member] = {}

    def obey(self, words: list[str]) -> None:
        match words:
            case ["producer", name]:
                self.producers[name] = kafka.KafkaProducer(
                    bootstrap_servers=self.bootstrap
                )
            case ["producer", name, transactional_id]:
                self.producers[name] = kafka.KafkaProducer(
                    bootstrap_servers=self.bootstrap, transactional_id=transactional_id
                )
                self.producers[name].init_transactions()
            case ["send", name, topic, partition, value]:
                producer = self.producers[name]
                producer.send(topic, value.encode(), partition=int(partition)).get()
            case ["begin", name]:
                self.producers[name].begin_transaction()
            case ["commit", name]:
                self.producers[name].commit_transaction()
            case ["abort", name]:
                self.producers[name].abort_transaction()
            case ["offset", name, member, topic, partition, offset]:
                place = kafka.TopicPartition(topic, int(partition))
                self.producers[name].send_offsets_to_transaction(
                    {place: kafka.OffsetAndMetadata(int(offset))},
                    self.members[member].consumer.group_metadata(),
                )
            case ["consumer", name, *details]:
                self.members[name] = Member(self.bootstrap, name, *details)
            case ["close", name]:
                self.members.pop(name).close()
            case _:
                raise ValueError(f"unknown order {words}")


def main() -> None:
    logging.basicConfig(level=logging.WARNING)
    driver = Driver(sys.argv[1])
    for order in sys.stdin:
        try:
            driver.obey(order.split())
            event("done")
        except kafka.errors.KafkaError as failure:
            event(f"failed {failure!r}")


if __name__ == "__main__":
    main()
