web: lazarus serve
scheduler: lazarus scheduler
intake: celery -q -A workers.intake worker -n intake-$$@%h --without-gossip --without-mingle
pipeline: celery -q -A workers.pipeline worker -n pipeline-$$@%h --without-gossip --without-mingle
notify: celery -q -A workers.notify worker -c 1 -n notify-$$@%h --without-gossip --without-mingle
service: celery -q -A workers.service worker -c 4 -n service-$$@%h --without-gossip --without-mingle
browser: celery -q -A workers.browser worker -c 2 -n browser-$$@%h --without-gossip --without-mingle
agent: celery -q -A workers.agent worker -c 2 -n agent-$$@%h --without-gossip --without-mingle
file: celery -q -A workers.file worker -c 2 -n file-$$@%h --without-gossip --without-mingle
database: celery -q -A workers.database worker -c 2 -n database-$$@%h --without-gossip --without-mingle
celery: celery -q -A workers.celery worker -c 2 -n celery-$$@%h --without-gossip --without-mingle
decision: celery -q -A workers.decision worker -c 2 -n decision-$$@%h --without-gossip --without-mingle
script: celery -q -A workers.script worker -c 2 -n script-$$@%h --without-gossip --without-mingle
flower: lazarus flower
