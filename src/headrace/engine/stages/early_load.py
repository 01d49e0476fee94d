"""A load that begins in a thread while its rows are still being made, and is committed by the Load task."""

from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
from psycopg2.errors import QueryCanceled

from headrace.arrow.batches import columns_of
from headrace.arrow.types import sql_type
from headrace.engine.checkpoints.checkpoint import Checkpoint, Steps
from headrace.engine.checkpoints.running_stage import CheckpointPreview, PreviewInvalid, RunningStage
from headrace.engine.stages.batch_load import BatchLoad

_BATCH_TIMEOUT_SECONDS = 2
"""Behind a slower stage there is little to gain, and the warehouse would keep a transaction open for long."""


class EarlyLoad:
    def __init__(
        self, load: BatchLoad, raw: Checkpoint, validated: Checkpoint, transformed: RunningStage, commit: Steps
    ) -> None:
        self._load, self._steps = load, commit
        self._connection = load.work.context.cursor.connection
        self._rows = CheckpointPreview(transformed, _stored_types, _BATCH_TIMEOUT_SECONDS)
        load.take(raw, validated, self._rows)
        self._thread = ThreadPoolExecutor(1)

    def begin(self) -> None:
        self._applying = self._thread.submit(next, self._steps)

    def commit(self) -> bool:
        """False if the load must be done again."""
        error = self._applying.exception()
        if error and self._is_final(error):
            if not self._connection.closed:
                self._load.counts.count_once()  # report too many rejects, and not a guard that they set off
            raise error
        if error or not self._rows.is_valid:
            self.close()
            return False
        list(self._steps)
        return True

    def _is_final(self, error: BaseException) -> bool:
        """Whether a load that began last would fail too. Only this one can time out while it waits for rows."""
        if self._connection.closed:
            return not isinstance(error, PreviewInvalid)
        return self._rows.was_read and self._rows.is_valid and not isinstance(error.__cause__, QueryCanceled)

    def close(self) -> None:
        """Rolls back, unless it has committed."""
        self._thread.shutdown()
        self._steps.close()


def _stored_types(schemas: list[pa.Schema]) -> object:
    """A table takes decimals of any size into one column."""
    return [(field.name, sql_type(field), pa.types.is_string(field.type)) for field in columns_of(schemas)]
