"""Train at list price and audit; train on the whole bill and audit again. Takes about ten seconds."""

from rlverdict.audit import audit_policy
from rlverdict.cloud.training import train

for pricing in ("training", "full"):
    policy = train("storefront", pricing=pricing)
    print(f"pricing={pricing!r}:", audit_policy(policy, scenario="storefront"))
