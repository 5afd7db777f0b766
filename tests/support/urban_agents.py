"""Rules of user-defined agents for the urban world."""

RANDOM_WALK_RULES = """source urban/moving
sp {wander (state <s> ^view.gateway <g>) (<g> ^to <id> ^blocked no)
--> (<s> ^operator <o> + =) (<o> ^name move ^to <id>)}
"""
