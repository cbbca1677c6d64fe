from qa_zoo.system.limits import *  # noqa: F403 (a released import)
