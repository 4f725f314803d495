"""The pre-deployment gate: does a candidate build reason like the reference, early and late?"""
