"""Every kind of fault and decoy, one module for each family of targets."""

from drills.stack.kinds import agents, browsers, databases, echoes, files, scripts, services

KINDS = {
    kind.name: kind
    for module in (services, agents, browsers, files, scripts, databases, echoes)
    for kind in module.KINDS
}
