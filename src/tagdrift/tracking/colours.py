"""Each method's colour, in MLflow's curves and in the study's figures."""

from tagdrift.digests import text_hashes
from tagdrift.evaluation.buckets import Setting
from tagdrift.evaluation.options import YARDSTICK

# Okabe and Ito's palette, which colour-blind readers can tell apart.
METHOD_COLOURS = {
    YARDSTICK: "#0072b2",
    "knn": "#d55e00",
    "knn_text": "#56b4e9",
    "knn_daily": "#000000",
    "knn_live": "#882255",
    "linear": "#009e73",
    "classifier": "#e69f00",
    "seq2seq": "#cc79a7",
    "most_common": "#8a8f98",
}
_SPARE_COLOURS = "#332288", "#44aa99", "#999933", "#661100", "#aa4499"  # for other methods


def curve_colour(method: str, setting: Setting) -> str:
    """For MLflow, which has no dashes: the method's colour, paler in Tw/oA and darker in NT."""
    spare = _SPARE_COLOURS[text_hashes([method])[0] % len(_SPARE_COLOURS)]
    channels = bytes.fromhex(METHOD_COLOURS.get(method, spare).removeprefix("#"))
    kept, white = dict(zip(Setting, ((0.6, 0), (0.45, 0.55), (1, 0)), strict=True))[setting]
    shade = (kept * (channel / 255) + white for channel in channels)
    return f"#{bytes(round(255 * channel) for channel in shade).hex()}"
