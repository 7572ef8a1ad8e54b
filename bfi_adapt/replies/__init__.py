"""Turns a model's reply into ratings, or says why it cannot be used.

Start at `parser.read_sheet`: that is where a reply becomes ratings. `asking.ask` sends the request,
calls such a reader, and retries if it raises `asking.UnusableReplyError`. The parser uses
`thinking` and `lines` to clean the text, `remarks` and `scale_labels` to check the words around a
rating, and `refusals` to classify a failure.
"""
