"""Makes a graph's own durations an output. The exported models compute them, and then keep them to themselves."""

from typing import Any

TOKEN_ENDS = "kitten_speech_token_ends"
_ROUNDINGS = ("Ceil", "Round")
_KEEP_THE_VALUES = ("Cast", "Clip", "Gather", "Identity", "Reshape", "Squeeze", "Unsqueeze")


def add_token_ends(graph: Any) -> None:
    """Output the frame at which each token ends: the running sum of the rounded durations, if there is one."""
    from onnx import TensorProto, helper

    rounded: set[str] = set()
    for node in graph.node:  # which are in the order of their use
        takes_rounded = bool(node.input) and node.input[0] in rounded
        if node.op_type in _ROUNDINGS or (takes_rounded and node.op_type in _KEEP_THE_VALUES):
            rounded.add(node.output[0])
        elif takes_rounded and node.op_type == "CumSum":
            graph.node.append(helper.make_node("Cast", [node.output[0]], [TOKEN_ENDS], to=TensorProto.FLOAT))
            graph.output.append(helper.make_tensor_value_info(TOKEN_ENDS, TensorProto.FLOAT, None))
            return
