from extract.web_text import source
from headrace import Pipeline
from load.web_text import into
from transform.web_text import transform
from validate.web_text import checks, columns


class WebText(Pipeline):
    source = source
    columns = columns
    checks = checks
    transform = transform
    into = into
    every = "15m"
    timeout = "1h"  # what was fetched by then is kept, and the next run goes on
