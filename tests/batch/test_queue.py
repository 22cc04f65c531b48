from kitten_speech.batch.manifest import Row
from kitten_speech.batch.queue import FULL_BATCH_CHARS, RowQueue
from kitten_speech.core.request import Request
from kitten_speech.models.resolve import configure
from kitten_speech.pipeline.prepare import prepare

MODEL = configure(None, {})


def rows(count, characters=10):
    return [Row(str(number), prepare(Request.parse({"input": "a" * characters}), MODEL)) for number in range(count)]


def fill(queue):
    running = []
    while row := queue.take(running):
        running.append(row)
    return running


def test_a_model_takes_a_batch_of_short_rows_but_one_long_one():
    assert len(fill(RowQueue(rows(20), 8))) == 8
    assert len(fill(RowQueue(rows(20, FULL_BATCH_CHARS), 8))) == 1


def test_the_first_worker_to_load_leaves_the_others_their_share():
    queue = RowQueue(rows(11), 8, workers=4)
    assert [len(fill(queue)) for _ in range(4)] == [3, 3, 3, 2]


def test_rows_that_died_together_run_again_alone_and_only_then_fail():
    queue = RowQueue(everything := rows(5), 3)
    assert queue.blame(fill(queue)) == []
    batches = [fill(queue) for _ in range(4)]
    assert batches == [everything[:1], everything[1:2], everything[2:3], everything[3:]]
    assert queue.blame(batches[1]) == [everything[1]]
