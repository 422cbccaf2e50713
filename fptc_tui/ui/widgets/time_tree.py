"""Where an answer's time goes, as a tree that folds."""

from rich.text import Text
from textual.binding import Binding
from textual.geometry import Region
from textual.widgets import Tree
from textual.widgets.tree import TreeNode

from fptc_tui.report.time_tree import TimeBranch
from fptc_tui.text import duration

_EIGHTHS = " ▏▎▍▌▋▊▉"
_BAR_WIDTH = 10
_OPEN_SHARE = 0.2  # a dearer branch starts unfolded
_INDENT = 2


def _bar(share: float) -> str:
    whole, rest = divmod(round(8 * _BAR_WIDTH * min(share, 1)), 8)
    return ("█" * whole + _EIGHTHS[rest]).ljust(_BAR_WIDTH)[:_BAR_WIDTH]


class TimeTree(Tree[tuple[str, ...]]):
    """A node's data is the path of its places and names, by which it stays folded when it is priced again."""

    BINDINGS = [
        Binding("space", "toggle_node", "Fold"),
        Binding("right", "fold(False)", show=False),
        Binding("left", "fold(True)", show=False),
    ]

    def __init__(self) -> None:
        super().__init__("", ())
        self.show_root, self.show_guides, self.guide_depth = False, False, _INDENT
        self._branches: tuple[TimeBranch, ...] = ()
        self._is_open: dict[tuple[str, ...] | None, bool] = {}

    def _label(self, branch: TimeBranch, depth: int) -> Text:
        figures = f" {duration(branch.seconds):>7} {branch.share:>4.0%} {_bar(branch.share)}"
        label = Text.assemble(
            "" if branch.parts else "  ",  # where the others have their arrow
            (f"{branch.place}  " if branch.place else "", "bold"),
            branch.name,
            (f"  {branch.source}" if branch.source else "", "dim"),
        )
        room = (self.size.width or 76) - len(figures) - _INDENT * depth - 2 * bool(branch.parts)
        label.truncate(max(room, 10), overflow="ellipsis", pad=True)
        return label.append(figures)

    def _grow(self, node: TreeNode[tuple[str, ...]], branches: tuple[TimeBranch, ...]) -> None:
        above = node.data or ()
        for branch in branches:
            path = *above, f"{branch.place} {branch.name}"
            is_open = self._is_open.get(path, branch.share > _OPEN_SHARE and len(above) < 2)
            label = self._label(branch, len(above))
            self._grow(node.add(label, path, expand=is_open, allow_expand=bool(branch.parts)), branch.parts)

    def show(self, branches: tuple[TimeBranch, ...]) -> None:
        self._branches, self.display, line = branches, bool(branches), self.cursor_line
        self.clear()
        with self.prevent(Tree.NodeExpanded, Tree.NodeCollapsed):
            self._grow(self.root, branches)
            self.root.expand()
        self.cursor_line = line

    def on_resize(self) -> None:
        self.show(self._branches)

    def on_focus(self) -> None:
        self.cursor_line = max(self.cursor_line, 0)

    def action_fold(self, is_folded: bool) -> None:
        if node := self.cursor_node:
            node.collapse() if is_folded else node.expand()

    def on_tree_node_expanded(self, event: Tree.NodeExpanded[tuple[str, ...]]) -> None:
        self._is_open[event.node.data] = True

    def on_tree_node_collapsed(self, event: Tree.NodeCollapsed[tuple[str, ...]]) -> None:
        self._is_open[event.node.data] = False

    def on_tree_node_highlighted(self) -> None:
        """It is as tall as its rows, so what holds it must follow the cursor."""
        if self.has_focus and (holder := self.parent) and hasattr(holder, "scroll_to_region"):
            holder.scroll_to_region(Region(0, self.virtual_region.y + self.cursor_line, 1, 1), animate=False)
