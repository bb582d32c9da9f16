"""The format's resolvers that open a writer's messages for repair, and close them again."""

from dataclasses import replace

from stream_guard.formats.base import Foreseeing, Options, Resolver
from stream_guard.rules.repairs.repairs import Repairs, Viewpoint
from stream_guard.shape import Selection, merge, shapes_at
from stream_guard.verdict import Fault


class Resolvers:
    def __init__(self, repairs: Repairs, options: Options) -> None:
        self._repairs = repairs
        self._options = options
        opening = replace(self._options_for(repairs.usual), drafted=_drafted(repairs))
        self.source = repairs.wire.resolve(repairs.as_written.writer, repairs.reader, opening)
        """For the writer as it is."""
        self.refuses_all = isinstance(self.source, Foreseeing) and self.source.refuses_all

    def by_new_names(self, fault: Fault) -> Fault:
        """A fault under the writer alone. An old name stays if some records keep it."""
        usual = self._repairs.usual
        for move in usual.moves:
            if move.is_declared and not move.is_contested and not shapes_at(usual.shape, move.old_path):
                paths = (each and move.in_path(each) for each in (fault.path, fault.revealed_path))
                fault = fault._replace(path=next(paths), revealed_path=next(paths))
        return fault

    def closer(self, viewpoint: Viewpoint) -> Resolver:
        repairs = self._repairs
        if viewpoint is repairs.usual and viewpoint.writer is repairs.as_written.writer:
            return self.source
        return repairs.wire.resolve(viewpoint.writer, repairs.reader, self._options_for(viewpoint))

    def _options_for(self, viewpoint: Viewpoint) -> Options:
        paths = {path for step in (*viewpoint.moves, *viewpoint.steps) for path in step.draft_paths}
        renamed = dict.fromkeys(move.paths for move in viewpoint.moves)
        return replace(self._options, repaired=tuple(sorted(paths)), renamed=tuple(renamed))


def _drafted(repairs: Repairs) -> Selection:
    """Decoding the other fields too would cost more than most repairs."""
    usual = repairs.usual
    if any(move.is_contested for move in usual.moves):  # Then each record decides which steps there are.
        return True
    needed = merge({}, *(step.drafted for step in (*usual.moves, *usual.steps)))
    if needed is True:
        return True
    # A field that is not in the draft counts as removed, under whichever name the writer has it.
    read = (event.fields for event in repairs.reader.shape.alternatives)
    wanted = [fields[name] for fields in read for name in needed.keys() & fields.keys()]
    aliases, ids = {alias for each in wanted for alias in each.aliases}, {each.id for each in wanted} - {None}
    written = (each for event in repairs.as_written.shape.alternatives for each in event.fields.items())
    return merge(needed, {name: True for name, field in written if name in aliases or field.id in ids})
