"""The 25 phenotypes of Harutyunyan et al. (2019), as CCS categories in the DSLAM paper's three groups."""

import pandas as pd

_GROUPS = {
    "acute": {
        2: "Septicemia (except in labor)",
        55: "Fluid and electrolyte disorders",
        100: "Acute myocardial infarction",
        109: "Acute cerebrovascular disease",
        122: "Pneumonia (except that caused by tuberculosis or sexually transmitted disease)",
        130: "Pleurisy; pneumothorax; pulmonary collapse",
        131: "Respiratory failure; insufficiency; arrest (adult)",
        133: "Other lower respiratory disease",
        134: "Other upper respiratory disease",
        153: "Gastrointestinal hemorrhage",
        157: "Acute and unspecified renal failure",
        238: "Complications of surgical procedures or medical care",
        249: "Shock",
    },
    "chronic": {
        49: "Diabetes mellitus without complication",
        53: "Disorders of lipid metabolism",
        98: "Essential hypertension",
        99: "Hypertension with complications and secondary hypertension",
        101: "Coronary atherosclerosis and other heart disease",
        127: "Chronic obstructive pulmonary disease and bronchiectasis",
        158: "Chronic kidney disease",
    },
    "mixed": {
        50: "Diabetes mellitus with complications",
        105: "Conduction disorders",
        106: "Cardiac dysrhythmias",
        108: "Congestive heart failure; nonhypertensive",
        151: "Other liver diseases",
    },
}

PHENOTYPES = pd.DataFrame(
    [(str(ccs), name, group) for group, members in _GROUPS.items() for ccs, name in members.items()],
    columns=["ccs", "name", "type"],
)
